package query

import (
	"context"
	"iter"
	"strings"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
	"github.com/redoflow/redoflow/services/capture/publish"
	"github.com/redoflow/redoflow/services/capture/rowstore"
	"github.com/redoflow/redoflow/services/capture/spill"
)

// reload replaces the table. It needs neither a key nor the row store.
func (p *poller) reload(ctx context.Context, from session) error {
	p.beginLoad()
	if err := p.save(ctx); err != nil {
		return err
	}
	// The table is emptied only once the source has begun to answer.
	isOpen := false
	err := from.read(ctx, p.plan.def, selection{}, func(row table.Row) (err error) {
		if !isOpen {
			isOpen, err = true, p.openEpoch(ctx)
		}
		if err != nil || p.plan.isDeleted(row) {
			return err
		}
		return p.publishDifference(ctx, nil, row)
	})
	if err == nil && !isOpen {
		err = p.openEpoch(ctx)
	}
	if err != nil {
		return err
	}
	return p.endFullPass(ctx)
}

func (p *poller) endFullPass(ctx context.Context) error {
	if err := p.flush(ctx); err != nil {
		return err
	}
	if p.state.Loading {
		p.target.Log.Info("table loaded", "table", p.name, "rows", p.out.loaded, "epoch", p.state.Epoch)
	}
	p.state.Loading, p.state.ComparedUnder, p.state.PassedAt = false, p.plan.terms(), table.InstantOf(p.began)
	return nil
}

// compare merges all of the source's rows with all of the store's. It is also how the other methods load a table, or finish doing so.
func (p *poller) compare(ctx context.Context, from session) error {
	p.state.Newest, p.state.SettledID, p.state.RecentID, p.state.RecentAt = 0, "", "", 0
	sorted := publish.Scratch(p.settings).NewSorter()
	defer sorted.Close()
	err := p.readSorted(ctx, from, selection{}, sorted)
	if err == nil && p.state.Loading {
		err = p.openEpoch(ctx)
	}
	if err != nil {
		return err
	}
	next, stop := iter.Pull2(p.rows.All(ctx, p.plan.def))
	defer stop()
	stored, storeErr, more := next()
	deleteWhile := func(isPassed func(rowstore.Key) bool) error {
		for ; more && storeErr == nil && isPassed(stored.Key); stored, storeErr, more = next() {
			if err := p.publishDifference(ctx, stored.Row, nil); err != nil {
				return err
			}
		}
		return storeErr
	}
	err = p.eachSorted(sorted, func(key rowstore.Key, row table.Row) error {
		if err := deleteWhile(func(other rowstore.Key) bool { return other < key }); err != nil {
			return err
		}
		var before table.Row
		if more && stored.Key == key {
			before = stored.Row
			stored, storeErr, more = next()
		}
		return p.publishDifference(ctx, before, row)
	})
	if err == nil {
		err = deleteWhile(func(rowstore.Key) bool { return true })
	}
	if err != nil {
		return err
	}
	return p.endFullPass(ctx)
}

// readSorted sorts rows by the store's keys, on disk if need be. So one statement reads them all at one instant,
// it does not wait for Kafka, and the source's collation plays no part.
func (p *poller) readSorted(ctx context.Context, from session, rows selection, sorted *spill.Sorter) error {
	var record []byte
	return from.read(ctx, p.plan.def, rows, func(row table.Row) error {
		p.noteStamp(row)
		key := rowstore.KeyOf(p.plan.def, row)
		record = append(record[:0], key...) // No key is the start of another.
		for _, v := range row {
			record = v.AppendBinary(record)
		}
		record = append(record, byte(len(key)))
		return sorted.Add(record)
	})
}

// eachSorted visits each key once, with nil for a row that is flagged as deleted.
func (p *poller) eachSorted(sorted *spill.Sorter, visit func(rowstore.Key, table.Row) error) error {
	var heldKey rowstore.Key
	var held table.Row
	err := sorted.Each(func(record string) (err error) {
		record = strings.Clone(record) // A few changed rows would otherwise keep many of the sorter's blocks.
		key := rowstore.Key(record[:record[len(record)-1]])
		row, rest := make(table.Row, len(p.plan.def.Columns)), record[len(key):]
		for place := range row {
			if row[place], rest, err = value.ReadBinary(rest); err != nil {
				return err
			}
		}
		if key != heldKey && heldKey != "" {
			err, held = visit(heldKey, held), nil
		}
		if heldKey = key; err == nil {
			held, err = p.liveOf(held, row)
		}
		return err
	})
	if err != nil || heldKey == "" {
		return err
	}
	return visit(heldKey, held)
}

// liveOf returns the live one of two rows with one key. The first is live, or nil.
func (p *poller) liveOf(known, row table.Row) (table.Row, error) {
	switch {
	case p.plan.isDeleted(row):
		return known, nil
	case known != nil:
		return nil, &table.Fault{
			Table: p.name, Key: p.plan.def.DescribeKey(row), Cause: "more than one row has this key",
			Remedy: "name a key that is unique in the table's settings, or use the method reload",
		}
	}
	return row, nil
}
