package rowstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/redoflow/redoflow/libs/mysql"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

// idleLimit is how long a frozen owner's open transaction can keep its successor waiting.
const idleLimit = 30 * time.Second

var errFenced = errors.New("another replica has taken over the row store")

// Table is one table's stored rows, for one goroutine at a time. After an error, open it again.
type Table struct {
	store *Store
	db    *mysql.DB
	name  table.Name
	// owner rises with each Open. Only the latest may write.
	id, owner int64
	entry
}

// entry is what the ledger says of a table's rows.
type entry struct {
	// shelf tells the rows from those under the next key, while they are copied there.
	shelf    int64
	keyedBy  string
	isWhole  bool
	progress stream.Progress
}

// Open fences the table's earlier owner, and brings its rows to the place that a writer of its raw topic has reached.
func (s *Store) Open(ctx context.Context, name table.Name, reached stream.Progress) (*Table, error) {
	db, err := s.connect(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &Table{store: s, db: db, name: name}
	if err := t.transact(ctx, func(tx *sql.Tx) error { return t.claim(ctx, tx) }); err != nil {
		return nil, err
	}
	return t, t.CatchUp(ctx, reached)
}

// IsWhole reports whether the store has every row that the topic's readers have. It has not if it was
// filled after retention took events. The rows that it does have are right either way.
func (t *Table) IsWhole() bool { return t.isWhole }

func (t *Table) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := t.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}) // No gap locks between tables.
	if err == nil {
		defer func() { _ = tx.Rollback() }()
		if err = work(tx); err == nil {
			err = tx.Commit()
		}
	}
	return t.explain(err)
}

func (t *Table) explain(err error) error {
	if errors.Is(err, errDamaged) {
		return &table.Fault{Table: t.name, Cause: "the row store: " + err.Error(), Remedy: "run `redoflow resnapshot " + t.name.Quoted() + "`"}
	}
	return t.store.explain(t.db, t.name, err)
}

func (t *Table) claim(ctx context.Context, tx *sql.Tx) error {
	ledger, pipeline := t.store.ledger, t.store.settings.Name
	_, err := tx.ExecContext(ctx, "INSERT INTO "+ledger+" (pipeline, source_table, format) VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE owner = owner + 1",
		pipeline, t.name.Quoted(), storeFormat)
	if err != nil {
		return err
	}
	var format int
	var progress []byte
	err = tx.QueryRowContext(ctx, "SELECT id, format, owner, shelf, keyed_by, is_whole, progress FROM "+ledger+" WHERE pipeline = ? AND source_table = ?",
		pipeline, t.name.Quoted()).Scan(&t.id, &format, &t.owner, &t.shelf, &t.keyedBy, &t.isWhole, &progress)
	if err != nil {
		return err
	}
	if err = table.CheckFormat("the row store", format, storeFormat); err == nil {
		err = t.progress.UnmarshalText(progress)
	}
	if err != nil {
		return &table.Fault{Table: t.name, Cause: err.Error()}
	}
	return nil
}

// change commits rows together with the entry as work leaves it, unless the table has a newer owner.
func (t *Table) change(ctx context.Context, work func(*sql.Tx) error) error {
	return t.transact(ctx, func(tx *sql.Tx) error {
		var owner int64
		err := tx.QueryRowContext(ctx, "SELECT owner FROM "+t.store.ledger+" WHERE id = ? FOR UPDATE", t.id).Scan(&owner)
		if err == nil && owner != t.owner {
			err = fmt.Errorf("%w of %s", errFenced, t.name)
		}
		if err == nil {
			err = work(tx)
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, "UPDATE "+t.store.ledger+" SET shelf = ?, keyed_by = ?, is_whole = ?, progress = ? WHERE id = ?",
				t.shelf, t.keyedBy, t.isWhole, t.progress.String(), t.id)
		}
		return err
	})
}

// CatchUp applies what the raw topic holds up to reached.
func (t *Table) CatchUp(ctx context.Context, reached stream.Progress) error {
	feed := t.store.pipeline.OpenFeed(stream.Raw, t.name)
	defer feed.Close()
	isForeign := !feed.CanResume(t.progress)
	if !isForeign && t.progress.Position.After(reached.Position) {
		// Either the caller has lost its turn, or the topic has lost its end.
		head, err := t.store.pipeline.Latest(ctx, stream.Raw, t.name)
		if err != nil {
			return err
		}
		if isForeign = !head.Position.After(reached.Position); !isForeign {
			return fmt.Errorf("%w of %s", errFenced, t.name)
		}
	}
	if isForeign {
		if err := t.forget(ctx, entry{isWhole: true}); err != nil {
			return err
		}
	}
	err := feed.Resume(ctx, t.progress)
	if err != nil {
		return err
	}
	lost, err := t.replay(ctx, feed, reached)
	if lost == nil {
		return err
	}
	t.store.log.Warn("the row store starts again from the oldest event that the topic holds", "table", t.name, "cause", lost.Cause)
	return t.replayRest(ctx, reached)
}

// replayRest fills an emptied store from any stretch of events that ends at reached, since each holds a whole row.
func (t *Table) replayRest(ctx context.Context, reached stream.Progress) error {
	feed := t.store.pipeline.OpenFeed(stream.Raw, t.name)
	defer feed.Close()
	if err := errors.Join(t.forget(ctx, entry{}), feed.Rewind(ctx, math.MaxInt64)); err != nil {
		return err
	}
	lost, err := t.replay(ctx, feed, reached)
	if lost != nil {
		return lost
	}
	return err
}

func (t *Table) forget(ctx context.Context, fresh entry) error {
	return t.change(ctx, func(tx *sql.Tx) error {
		err := t.empty(ctx, tx)
		t.entry = fresh
		return err
	})
}

// replay applies a feed's events up to reached. It returns a fault of the feed apart from other errors.
func (t *Table) replay(ctx context.Context, feed *stream.Feed, reached stream.Progress) (lost *table.Fault, err error) {
	for reached.Position.After(t.progress.Position) {
		batch, err := feed.Next(ctx)
		if err != nil {
			return table.AsFault(err), err
		}
		count := sort.Search(len(batch.Events), func(i int) bool { return batch.Events[i].Position.After(reached.Position) })
		progress := batch.ProgressAt(count)
		if count < len(batch.Events) || !batch.More {
			progress = reached
		}
		if err := t.Apply(ctx, progress, Run{batch.Def, batch.Events[:count]}); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
