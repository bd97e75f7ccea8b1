package logminer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

// View is one table as it was at one SCN.
type View struct {
	// Def is the definition that capture publishes the table under.
	Def *table.Definition
	SCN uint64
	// Position comes after every event that the view holds, and before every other.
	Position table.Position
	// Cut is the source's clock at SCN.
	Cut table.Instant

	source *Source
}

// View freezes a captured table at the present. With a pipeline, columns have the ids that capture gave them.
func (s *Source) View(ctx context.Context, pipeline *stream.Pipeline, name table.Name) (*View, error) {
	var known tableRecord
	if pipeline != nil {
		stored, err := tableRecords.Get(pipeline.Store(), name.Quoted())
		if err != nil {
			return nil, err
		}
		known = stored.Value
	}
	session, err := s.database.Connect(ctx, oracle.ForTables)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	m, err := s.freeze(ctx, session, name)
	if err != nil {
		return nil, err
	}
	def, err := s.define(shapeOf(m.tables[name], &known, m.scn), session.Server.Charset)
	if err != nil {
		return nil, err
	}
	view := &View{Def: def, SCN: m.scn, Position: before(m.scn + 1), Cut: presentOf(m.clock, s.zone), source: s}
	view.Position.Epoch = max(known.State.Value.Epoch, 1)
	return view, nil
}

var errEnough = errors.New("no more rows are wanted")

// Rows yields the rows in the order of oracle.CompareKeys, or by ROWID if no constraint keeps a key unique.
// It may be called again for as long as Oracle keeps the undo.
func (v *View) Rows(ctx context.Context) iter.Seq2[table.Row, error] {
	return func(yield func(table.Row, error) bool) {
		err := v.source.readTable(ctx, v.Def, v.SCN, func(row table.Row) error {
			if !yield(row, nil) {
				return errEnough
			}
			return nil
		})
		if oracle.Classify(err) == oracle.NewerSCN {
			err = fmt.Errorf("%w. Fix: raise UNDO_RETENTION, or try at a quieter time", err)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// readTable reads a whole table on a session of its own, within the limit on rows.
func (s *Source) readTable(ctx context.Context, def *table.Definition, scn uint64, visit func(table.Row) error) error {
	reader := s.rowReader(def)
	session, err := s.database.Connect(ctx, reader.Purpose())
	if err != nil {
		return err
	}
	defer session.Close()
	var last table.Row
	rows := 0
	paced := func(row table.Row) error {
		if last, rows = row, rows+1; rows%s.rows.Burst() == 0 {
			if err := s.rows.WaitN(ctx, s.rows.Burst()); err != nil {
				return err
			}
		}
		return visit(row)
	}
	if !hasOrder(def) {
		return reader.ByRowID(ctx, session, scn, oracle.RowIDRange{}, paced)
	}
	for chunk := (oracle.KeyRange{Limit: s.options.Snapshot.ChunkRows}); ; chunk.After = oracle.KeyOf(def, last) {
		had := rows
		if err := reader.ByKey(ctx, session, scn, chunk, paced); err != nil || rows-had < chunk.Limit {
			return err
		}
	}
}

// Rereader reads single rows as of a commit, for what the redo leaves out. It is safe for concurrent use, and keeps one session.
type Rereader struct {
	mu         sync.Mutex
	connection tableSession
}

// NewRereader does not connect.
func (s *Source) NewRereader() *Rereader { return &Rereader{connection: tableSession{source: s}} }

// Reread returns a row as it was at an SCN, or nil if there was none. It finds it by the key of like, or if like does
// not show one, by rowID. If Oracle can no longer show the row, the error is a *table.Fault.
func (r *Rereader) Reread(ctx context.Context, def *table.Definition, like table.Row, rowID string, scn uint64) (row table.Row, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reader, hasKey := r.connection.source.rowReader(def), len(def.Key) > 0
	for _, place := range def.Key {
		hasKey = hasKey && !like[place].IsAbsent() && !like[place].IsNull()
	}
	if !hasKey && rowID == "" {
		return nil, nil
	}
	session, err := r.connection.get(ctx, oracle.ForLOBs)
	if err != nil {
		return nil, err
	}
	if hasKey {
		row, err = reader.RowByKey(ctx, session, scn, oracle.KeyOf(def, like))
	} else {
		row, err = reader.RowByID(ctx, session, scn, rowID)
	}
	if err == nil {
		return row, nil
	}
	r.connection.close()
	if action := oracle.Classify(err); table.AsFault(err) != nil || action != oracle.NewerSCN && action != oracle.Redefined && action != oracle.Stop {
		return nil, err
	}
	fault := &table.Fault{Table: def.Name, Cause: "the redo shows only part of a row, and the rest cannot be read: " + err.Error(), Remedy: adviseSnapshot(def.Name)}
	if hasKey {
		fault.Key = def.DescribeKey(like)
	}
	return nil, fault
}

// Close logs off.
func (r *Rereader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connection.close()
}
