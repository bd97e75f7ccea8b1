package logminer

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/capture/publish"
)

const (
	mostBytesInBatch = 4 << 20
	// rowsInBlock is a guess, which only turns the chunk_rows setting into blocks.
	rowsInBlock = 50
	// mostChunks keeps the record of a table with no key small.
	mostChunks = 2000
)

// scan is one attempt to copy a snapshot's remaining rows to its topic.
type scan struct {
	*snapshot
	reader *oracle.Reader
	topic  *publish.Snapshot

	// batch holds the rows from number first on. One batch is written while the next is read.
	batch   []table.Row
	bytes   int
	first   uint64
	writing errgroup.Group

	began      time.Time
	beganAt    uint64
	sinceSaved every
}

// read goes on from what the topic holds, and returns when it holds all rows.
func (s *snapshot) read(ctx context.Context) error {
	record := &s.t.Snapshot
	def, err := s.define(s.t.Shape.Value, s.charset)
	if err != nil {
		return err
	}
	topic, err := s.target.OpenSnapshot(ctx, def, *s.t.state())
	if err != nil {
		return err
	}
	if s.delivered = topic.Delivered(); s.delivered > 0 && record.Columns != columnsOf(def) {
		return fmt.Errorf("%w: the settings of its columns have changed", errStartAgain)
	}
	if s.expired && (s.delivered == 0 || !hasOrder(def)) {
		return fmt.Errorf("%w: the undo for SCN %d is gone (ORA-01555)", errStartAgain, record.lastSCN())
	}
	c := &scan{snapshot: s, reader: s.rowReader(def), topic: topic, began: time.Now(), beganAt: s.delivered, sinceSaved: every{time.Now()}}
	defer c.finish()
	if hasOrder(def) {
		return c.byKey(ctx)
	}
	return c.byRowID(ctx)
}

func (c *scan) byKey(ctx context.Context) error {
	def, chunk := c.reader.Table, oracle.KeyRange{Limit: c.options.Snapshot.ChunkRows}
	if c.first = c.delivered; c.first > 0 {
		last, err := c.topic.LastRow(ctx)
		if err != nil {
			return err
		}
		if last == nil {
			return fmt.Errorf("%w: retention has removed its rows from the topic", errStartAgain)
		}
		chunk.After = oracle.KeyOf(def, last)
	} else if err := c.saveProgress(ctx, nil); err != nil {
		return err
	}
	if c.expired {
		if err := c.moveToNewerSCN(ctx, chunk.After); err != nil {
			return err
		}
		return c.read(ctx) // which publishes the gap
	}
	for rows := chunk.Limit; rows == chunk.Limit; {
		session, err := c.nextChunk(ctx)
		if err != nil {
			return err
		}
		var last table.Row
		rows = 0
		err = c.reader.ByKey(ctx, session, c.t.Snapshot.lastSCN(), chunk, func(row table.Row) error {
			last, rows = row, rows+1
			return c.add(ctx, row)
		})
		if err != nil {
			return err
		}
		if last != nil {
			chunk.After = oracle.KeyOf(def, last)
		}
	}
	return c.flush(ctx)
}

// byRowID reads stored ranges in a fixed order, so that a chunk that is read again numbers its rows as before.
func (c *scan) byRowID(ctx context.Context) error {
	if c.first = c.t.Snapshot.RowsBefore; c.delivered == 0 {
		c.first = 0
		if err := c.cutIntoChunks(ctx); err != nil {
			return err
		}
	}
	for bounds := c.t.Snapshot.Bounds; len(bounds) > 0; {
		chunk := oracle.RowIDRange{From: bounds[0]}
		if bounds = bounds[1:]; len(bounds) > 0 {
			chunk.Before = bounds[0]
		}
		session, err := c.nextChunk(ctx)
		if err == nil {
			err = c.reader.ByRowID(ctx, session, c.t.Snapshot.lastSCN(), chunk, func(row table.Row) error { return c.add(ctx, row) })
		}
		if err == nil && len(bounds) > 0 && c.sinceSaved.due(c.polls(mainCheckpoint)) {
			err = c.saveProgress(ctx, bounds)
		}
		if err != nil {
			return err
		}
	}
	return c.flush(ctx)
}

func (c *scan) cutIntoChunks(ctx context.Context) error {
	session, err := c.nextChunk(ctx)
	if err != nil {
		return err
	}
	ranges, err := session.RowIDRanges(ctx, c.t.name, c.options.Snapshot.ChunkRows/rowsInBlock)
	if err != nil {
		return err
	}
	var bounds []string
	for i := 0; i < len(ranges); i += 1 + len(ranges)/mostChunks {
		bounds = append(bounds, ranges[i].From)
	}
	return c.saveProgress(ctx, bounds)
}

func (c *scan) saveProgress(ctx context.Context, bounds []string) error {
	if err := c.flush(ctx); err != nil {
		return err
	}
	record := &c.t.Snapshot
	record.Columns, record.Bounds, record.RowsBefore = columnsOf(c.reader.Table), bounds, c.first
	return c.t.save(ctx, c.store)
}

func (c *scan) nextChunk(ctx context.Context) (*oracle.Session, error) {
	if c.needsNewSnapshot(c.t) {
		return nil, fmt.Errorf("%w: a new one was ordered", errStartAgain)
	}
	return c.connection.get(ctx, c.reader.Purpose())
}

func (c *scan) add(ctx context.Context, row table.Row) error {
	c.batch = append(c.batch, row)
	for _, v := range row {
		c.bytes += len(v.Content())
	}
	if len(c.batch) < min(c.rows.Burst(), c.options.Snapshot.ChunkRows) && c.bytes < mostBytesInBatch {
		return nil
	}
	return c.send(ctx)
}

// send waits for the batch before, and for the limit on rows, and starts writing this one.
func (c *scan) send(ctx context.Context) error {
	if err := c.writing.Wait(); err != nil {
		return err
	}
	c.delivered = max(c.delivered, c.first)
	batch, first := c.batch, c.first
	if len(batch) == 0 {
		return nil
	}
	if err := c.rows.WaitN(ctx, len(batch)); err != nil {
		return err
	}
	c.batch, c.bytes, c.first = make([]table.Row, 0, len(batch)), 0, first+uint64(len(batch))
	scn := c.t.Snapshot.lastSCN()
	c.writing.Go(func() error {
		err := c.topic.Write(ctx, scn, first, batch)
		c.reportProgress(c.topic.Delivered())
		return err
	})
	return nil
}

func (c *scan) flush(ctx context.Context) error {
	if err := c.send(ctx); err != nil {
		return err
	}
	return c.send(ctx)
}

func (c *scan) finish() {
	if c.writing.Wait() == nil {
		c.delivered = max(c.delivered, c.first)
	}
	c.reportProgress(c.delivered)
	if replaced := c.reader.Replaced.Load(); replaced > 0 {
		c.noteReplaced(c.t.name, replaced)
	}
}

func (c *scan) reportProgress(rows uint64) {
	estimate := uint64(c.t.Snapshot.Estimate)
	c.metrics.snapshotRows.WithLabelValues(c.t.name.String()).Set(float64(rows))
	c.metrics.snapshotEstimate.WithLabelValues(c.t.name.String()).Set(float64(estimate))
	c.report(c.t, stream.Snapshotting, describeProgress(rows, estimate, rows-c.beganAt, time.Since(c.began)))
}

// describeProgress estimates from the pace at which the recent rows came. Statistics may be missing or out of date.
func describeProgress(rows, estimate, recent uint64, took time.Duration) string {
	if estimate <= rows {
		return fmt.Sprintf("%d rows", rows)
	}
	text := fmt.Sprintf("%d of about %d rows (%d%%)", rows, estimate, 100*rows/estimate)
	if recent == 0 {
		return text
	}
	return fmt.Sprintf("%s, about %s left", text, time.Duration(float64(took)*float64(estimate-rows)/float64(recent)).Round(time.Second))
}
