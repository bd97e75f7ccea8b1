package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/redoflow/redoflow/libs/kafka"
	"github.com/redoflow/redoflow/libs/table"
)

// CanResume reports whether progress refers to this pipeline's topics, or to others that held the same events.
func (f *Feed) CanResume(progress Progress) bool {
	if progress == (Progress{}) || progress.pipeline == f.pipeline.id {
		return true
	}
	head, _ := heads.Get(f.pipeline.store, f.key)
	return progress.replayKey != "" && progress.replayKey == head.Value.Origin.replayKey()
}

// Resume makes the feed go on after progress. Call it before Next.
func (f *Feed) Resume(_ context.Context, progress Progress) error {
	if !f.CanResume(progress) {
		return &table.Fault{
			Table:  f.subject(),
			Cause:  "what it has delivered came from other topics: those of another source or other rules, or of a broker that has since forgotten them",
			Remedy: "point the settings back at that Kafka, or start again with an empty destination",
		}
	}
	if f.at = progress; progress.pipeline != f.pipeline.id {
		f.at = Progress{Position: progress.Position, Cut: progress.Cut}
		// These topics may never get so far, if the table now stops earlier, and then no Done shows that the stage is ahead.
		f.status.update(func(status *Status) { status.Progress = f.at })
	}
	return nil
}

// Rewind makes the feed start n records before the topic's end, or at the oldest that it still holds. Call it before Next.
func (f *Feed) Rewind(ctx context.Context, n int64) error {
	head, err := f.pipeline.announced(f.topics, f.table)
	if err != nil {
		return err
	}
	first, end, err := f.pipeline.kafka.Offsets(ctx, f.topic)
	f.at = Progress{offset: end - min(n, end-first), incarnation: head.Incarnation}
	return err
}

// Expiry returns when retention may remove the first record after progress. It is zero if there is none, or never.
func (p *Pipeline) Expiry(ctx context.Context, topics Topics, name table.Name, progress Progress) (time.Time, error) {
	head, err := p.announced(topics, name)
	if err != nil || progress.offset >= head.Offset {
		return time.Time{}, err
	}
	return p.kafka.Expiry(ctx, topics.Of(p.settings.Name, name), progress.offset)
}

// fetched is the result of one read.
type fetched struct {
	kafka.Chunk
	// shared is nil once the feed has taken all records.
	shared *sharedChunk
	// readers is how many topics share the process's memory for reading.
	readers int
	err     error
}

// start begins to read one chunk ahead of Next.
func (f *Feed) start(ctx context.Context, head storedHead) error {
	p := f.pipeline
	first, end, err := p.kafka.Offsets(ctx, f.topic)
	if err != nil {
		return err
	}
	if f.at.offset < first || f.at.offset > end || f.at.incarnation != head.Incarnation {
		if f.at.offset, err = f.findSnapshot(ctx, first, end); err != nil {
			return err
		}
	}
	f.at.pipeline, f.at.incarnation, f.at.replayKey = p.id, head.Incarnation, head.Origin.replayKey()
	f.chunks, f.pending.End = make(chan fetched), end
	fetcher, release := p.fetchers.take(p.kafka, f.topic)
	reader := fetcher.NewReader(f.topic, f.at.offset)
	reader.Shares = f.shares()
	f.reading.Go(func() {
		defer release()
		defer reader.Close()
		for failed := false; !failed; {
			chunk, err := reader.Read(f.alive)
			read := fetched{Chunk: chunk, readers: fetcher.Readers(), err: err}
			if failed = err != nil; !failed {
				read.shared = (&sharedChunk{chunk: chunk}).join()
			}
			select {
			case f.chunks <- read:
			case <-f.alive.Done():
				return
			}
		}
	})
	return nil
}

// shares gives the mirror larger batches than other stages need, as each of its batches costs a commit.
func (f *Feed) shares() int {
	if f.status != nil && f.status.stage == Mirror {
		return 2
	}
	return 1
}

// findSnapshot returns the offset of a later snapshot, which alone can replace records that were lost unread.
func (f *Feed) findSnapshot(ctx context.Context, first, end int64) (int64, error) {
	p := f.pipeline
	fetcher, release := p.fetchers.take(p.kafka, f.topic)
	defer release()
	for record, err := range fetcher.Records(ctx, f.topic, first, end) {
		if err != nil {
			return 0, err
		}
		position, _ := table.ParsePosition(record.Position)
		if position.Epoch <= f.at.Position.Epoch || position.Parts[0] != 0 {
			continue
		}
		var event table.Event
		if err := f.decoder.decode(ctx, &record, &event, new(table.Rows)); err != nil && !isUnreadable(err) {
			return 0, err
		}
		if event.Op == table.Truncate {
			p.log.Warn("records were lost unread; going on from the snapshot that replaces them", "topic", f.topic, "offset", record.Offset)
			return record.Offset, nil
		}
	}
	head, err := p.announced(f.topics, f.table)
	if err != nil {
		return 0, err
	}
	return 0, &table.Fault{
		Table:  f.subject(),
		Cause:  fmt.Sprintf("changes were lost before they were read: topic %s no longer holds them from offset %d on, as retention or an administrator removed them", f.topic, f.at.offset),
		Remedy: fmt.Sprintf("take a new snapshot with `redoflow resnapshot %s`, and keep kafka.topics.retention above your longest outage", head.Source.Quoted()),
	}
}
