package query

import (
	"context"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/capture/rowstore"
)

// reload replaces the table. It needs neither a key nor the row store. It empties the table only
// once it has all the new rows, so a bad value or an outage of the source leaves the last reload whole.
func (p *poller) reload(ctx context.Context, from session) error {
	sorted, err := p.readSorted(ctx, from, selection{})
	if err != nil {
		return err
	}
	defer sorted.Close()
	p.beginLoad()
	if err := p.save(ctx); err != nil {
		return err
	}
	if err := p.openEpoch(ctx); err != nil {
		return err
	}
	err = p.eachRow(sorted, func(_ rowstore.Key, row table.Row) error {
		if p.plan.isDeleted(row) {
			return nil
		}
		return p.publishDifference(ctx, nil, row)
	})
	if err != nil {
		return err
	}
	return p.endFullPass(ctx)
}
