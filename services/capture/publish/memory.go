package publish

import (
	"slices"
	"sync"

	"github.com/redoflow/redoflow/libs/table"
)

// memory holds the rows and events of one round until Kafka has them.
type memory struct {
	rows   table.Rows
	events table.Slab[table.Event]
}

var spareMemory = sync.Pool{New: func() any { return new(memory) }}

// recycle frees the memory of a round that is written, unless the row store still holds one of its events.
func (r *round) recycle() {
	if m := r.memory; m != nil && !slices.ContainsFunc(r.parcels, (*parcel).endsUnwritten) {
		m.rows.Reset()
		m.events.Reset()
		spareMemory.Put(m)
	}
}

// endsUnwritten reports whether the parcel has an event past its topic's end, as when its last went to the dead letters.
func (c *parcel) endsUnwritten() bool {
	return slices.ContainsFunc(c.runs, func(r run) bool {
		return len(r.events) > 0 && r.events[len(r.events)-1].Position.After(c.outlet.writer.Last())
	})
}

func (p *Publisher) borrowed() *memory {
	if p.memory == nil {
		p.memory = spareMemory.Get().(*memory)
	}
	return p.memory
}

// enterStep returns the memory for a step's rows, which stay valid until leaveStep and while a round holds them.
func (p *Publisher) enterStep() *table.Rows {
	p.inStep = true
	return &p.borrowed().rows
}

func (p *Publisher) leaveStep() { p.inStep = false }

// yieldMemory returns the memory for the round that is being sent to free.
// Within a step it leaves that to the garbage collector, as the step's next events may have their rows there too.
func (p *Publisher) yieldMemory() (yielded *memory) {
	if !p.inStep {
		yielded, p.memory = p.memory, nil
	} else {
		*p.memory = memory{}
	}
	return yielded
}
