package logminer

import (
	"maps"
	"slices"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/oracle/statement"
	"github.com/redoflow/redoflow/services/capture/redo"
)

// cursor tells the rows that earlier windows brought from those that they did not.
//
// An SCN alone cannot, since rows reach the log late with lower SCNs. Nor can an address, since a
// row beyond a window's end may lie before such a row. But a thread's redo reaches the disk in
// order of address. So a row has been seen if its SCN was within a window, and a row at or past
// its address has been seen.
type cursor struct {
	// Every row below floor has been seen, and none above through.
	floor, through uint64
	tops           map[uint32]top
	// loose counts the rows that have no address.
	loose map[looseRow]int
}

// top is the highest address seen in a thread, which several rows can share.
type top struct {
	address redo.Address
	rsID    string
	rows    int
}

// looseRow leaves out the sequence of the XID, which LogMiner hides once mining starts after the transaction did.
type looseRow struct {
	scn       uint64
	slot      undoSlot
	operation redo.Operation
	rowID     string
}

func cursorAt(scn uint64) cursor { return cursor{floor: scn, through: scn - 1} }

// filter spares Oracle from sending most of the rows that have been seen.
func (c *cursor) filter(w window, owners []string) oracle.Filter {
	filter := oracle.Filter{First: c.floor, Last: w.last, Owners: owners, SkipThrough: c.through}
	for _, thread := range slices.Sorted(maps.Keys(c.tops)) {
		filter.Skip = append(filter.Skip, oracle.Address{Thread: int(thread), RSID: c.tops[thread].rsID})
	}
	return filter
}

// pass is one window's reading, which becomes the next cursor once it is complete.
type pass struct {
	from, to cursor
	// atTop counts the rows at each thread's old top.
	atTop map[uint32]int
}

func (c *cursor) begin(w window) *pass {
	return &pass{from: *c, atTop: map[uint32]int{}, to: cursor{
		floor: max(c.floor, w.unfinished), through: w.last, tops: map[uint32]top{}, loose: map[looseRow]int{},
	}}
}

// isNew notes a row, and reports whether it comes for the first time.
func (p *pass) isNew(row *redo.Row, rsID string) bool {
	if rsID == statement.NoAddress || rsID == "" {
		key := looseRow{row.SCN, slotOf(row.XID), row.Operation, row.RowID}
		p.to.loose[key]++
		return p.to.loose[key] > p.from.loose[key]
	}
	thread := row.Address.Thread
	if highest := p.to.tops[thread]; row.Address == highest.address {
		p.to.tops[thread] = top{row.Address, rsID, highest.rows + 1}
	} else if row.Address.Compare(highest.address) > 0 {
		p.to.tops[thread] = top{row.Address, rsID, 1}
	}
	if row.SCN > p.from.through {
		return true
	}
	old := p.from.tops[thread]
	if row.Address == old.address {
		p.atTop[thread]++
		return p.atTop[thread] > old.rows
	}
	return row.Address.Compare(old.address) > 0
}

func (p *pass) end() cursor {
	for thread, old := range p.from.tops {
		if old.address.Compare(p.to.tops[thread].address) > 0 {
			p.to.tops[thread] = old
		}
	}
	return p.to
}
