package rowstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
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
	_, err = t.CatchUp(ctx, reached)
	return t, err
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
	return t.pair(ctx, tx)
}

// pair starts afresh if only one of the store's two tables was dropped or emptied. An entry would else vouch for
// rows that are gone, or a new entry inherit the rows of another table. A row on a shelf of its own is the witness.
func (t *Table) pair(ctx context.Context, tx *sql.Tx) error {
	const witnessShelf uint32 = math.MaxUint32
	images := t.store.images
	var isPaired bool
	err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+images+" WHERE table_id = ? AND shelf = ?)", t.id, witnessShelf).Scan(&isPaired)
	if isNew := t.owner == 0; err != nil || isPaired && !isNew {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM "+images+" WHERE table_id = ?", t.id); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO "+images+" (table_id, shelf, row_key, image) VALUES (?, ?, '', '')", t.id, witnessShelf); err != nil {
		return err
	}
	t.entry = entry{isWhole: true}
	return t.saveEntry(ctx, tx)
}

func (t *Table) saveEntry(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE "+t.store.ledger+" SET shelf = ?, keyed_by = ?, is_whole = ?, progress = ? WHERE id = ?",
		t.shelf, t.keyedBy, t.isWhole, t.progress.String(), t.id)
	return err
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
			err = t.saveEntry(ctx, tx)
		}
		return err
	})
}
