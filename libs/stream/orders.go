package stream

import (
	"context"
	"slices"

	"github.com/redoflow/redoflow/libs/control"
	"github.com/redoflow/redoflow/libs/table"
)

// Orders is what operators have asked for one table. A service acts when a counter passes the value that it last saw.
type Orders struct {
	Retry      int64 `json:"retry"`
	Resnapshot int64 `json:"resnapshot"`
	// DeadLetter names events that go to the dead-letter topic if a stage cannot handle them.
	DeadLetter []table.Position `json:"dead_letter,omitempty"`
	// Skip names the offsets of records that go there if they cannot be read.
	Skip []int64 `json:"skip,omitempty"`
}

var orders = control.NewKind[Orders]("orders", 1)

// Orders returns a table's orders, and a channel that is closed when they change.
func (p *Pipeline) Orders(name table.Name) (Orders, <-chan struct{}, error) {
	key := keyOf("", name)
	changed := orders.Changed(p.store, key)
	found, err := orders.Get(p.store, key)
	return found.Value, changed, err
}

// Order changes a table's orders. Any change also makes the stages at which it has stopped try again.
func (p *Pipeline) Order(ctx context.Context, name table.Name, change func(*Orders)) error {
	_, err := orders.Update(ctx, p.store, keyOf("", name), func(old control.Entry[Orders]) (Orders, bool) {
		changed := old.Value
		changed.DeadLetter, changed.Skip = slices.Clone(changed.DeadLetter), slices.Clone(changed.Skip)
		change(&changed)
		return changed, true
	})
	return err
}
