package redo

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/capture/spill"
)

var errUnmatchedUndo = errors.New("the transaction undoes a change that its redo does not hold")

// bitset is a set of a step's rows, by ordinal.
type bitset []uint

func (b *bitset) add(n uint64) {
	for n/bits.UintSize >= uint64(len(*b)) {
		*b = append(*b, 0)
	}
	(*b)[n/bits.UintSize] |= 1 << (n % bits.UintSize)
}

func (b bitset) has(n uint64) bool {
	return n/bits.UintSize < uint64(len(b)) && b[n/bits.UintSize]&(1<<(n%bits.UintSize)) != 0
}

// cancellations says which of a step's rows were undone: those from a cancelled start up to the next start.
type cancellations struct {
	starts, cancelled bitset
}

// undoable is a part of a statement, or an undo row.
type undoable struct {
	rowID   string
	ordinal uint64
	// place is set for an undo row only, whose op is the one that it undoes. An op of 0 is not known.
	place uint64
	op    table.Op
	// isTail marks a part that goes when the rest of its statement does.
	isTail bool
}

const (
	rowIDSize    = 18
	undoableSize = rowIDSize + 8 + 8 + 2
)

// record returns a form of one size, which sorts by ROWID and then in redo order.
func (u undoable) record(buffer *[undoableSize]byte) []byte {
	clear(buffer[:])
	copy(buffer[:rowIDSize], u.rowID)
	record := append(spill.AppendNumber(spill.AppendNumber(buffer[:rowIDSize], u.ordinal), u.place), byte(u.op), 0)
	if u.isTail {
		record[undoableSize-1] = 1
	}
	return record
}

func readUndoable(record string) (u undoable) {
	if record[0] != 0 {
		u.rowID = record[:rowIDSize]
	}
	fields := spill.Fields(record[rowIDSize:])
	u.ordinal, u.place, u.op, u.isTail = fields.Number(), fields.Number(), table.Op(fields.Byte()), fields.Byte() == 1
	return u
}

func (u undoable) undoes(part undoable) bool { return u.op == part.op || u.op == 0 || part.op == 0 }

// opOf returns what a row does, and what it would undo. Both are 0 unless it is an INSERT, UPDATE or DELETE.
func opOf(operation Operation) (does, undoes table.Op) {
	switch operation {
	case Insert:
		return table.Insert, table.Delete
	case Delete:
		return table.Delete, table.Insert
	case Update:
		return table.Update, table.Update
	}
	return 0, 0
}

// canceller pairs undo rows with what they undo, in bounded memory. Oracle undoes the newest change
// first, so a stack settles nearly all. The rest are paired by sorting on ROWID.
type canceller struct {
	cancellations
	surviving *spill.Stack
	unsettled *spill.Sorter
	mustSort  bool
	buffer    [undoableSize]byte
}

func (d *Decoder) findCancellations(step *Step) (*cancellations, error) {
	space := step.commit.buffer.options.Scratch
	c := &canceller{surviving: space.NewStack(undoableSize), unsettled: space.NewSorter()}
	defer c.surviving.Close()
	defer c.unsettled.Close()
	f := d.newFolder(c.pushStatement)
	err := step.each(func(ordinal uint64, e *entry) error {
		does, undoes := opOf(e.operation)
		switch {
		case e.flags&isUndo != 0:
			if err := f.close(); err != nil {
				return err
			}
			return c.undo(undoable{rowID: e.rowID, ordinal: ordinal, place: cmp.Or(e.place, 1), op: undoes})
		case does != 0 && !f.layout.hasLOB:
			return c.push(undoable{rowID: e.rowID, ordinal: ordinal, op: does})
		}
		return f.add(ordinal, e)
	})
	if err == nil {
		err = f.close()
	}
	if err != nil || !c.mustSort {
		return &c.cancellations, err
	}
	unmatched, err := c.pairByRowID()
	if err == nil && unmatched != 0 {
		return nil, d.fault(&statement{err: errUnmatchedUndo, place: unmatched})
	}
	return &c.cancellations, err
}

func (c *canceller) pushStatement(s *statement) error {
	for i, ordinal := range s.parts {
		part := undoable{rowID: s.RowID, ordinal: ordinal, op: s.Op}
		if i > 0 {
			part.op, part.isTail = table.Update, true
		}
		if err := c.push(part); err != nil {
			return err
		}
	}
	return nil
}

func (c *canceller) push(part undoable) error {
	c.starts.add(part.ordinal)
	return c.surviving.Push(part.record(&c.buffer))
}

func (c *canceller) undo(undo undoable) error {
	// Through the record, so that ROWIDs of any length compare as they are stored.
	undo = readUndoable(string(undo.record(&c.buffer)))
	for top := c.surviving.Top(); top != nil; top = c.surviving.Top() {
		part := readUndoable(string(top))
		goesWithInsert := part.isTail && undo.op == table.Insert
		if part.rowID != undo.rowID && part.rowID != "" && undo.rowID != "" || !undo.undoes(part) && !goesWithInsert {
			break
		}
		c.cancelled.add(part.ordinal)
		if err := c.surviving.Pop(); err != nil || !goesWithInsert {
			return err
		}
	}
	c.mustSort = true
	return c.unsettled.Add(undo.record(&c.buffer))
}

// pairByRowID settles the undo rows that came out of turn. It returns the place of one that has no match, or 0.
func (c *canceller) pairByRowID() (unmatched uint64, err error) {
	for top := c.surviving.Top(); top != nil; top = c.surviving.Top() {
		if err := cmp.Or(c.unsettled.Add(top), c.surviving.Pop()); err != nil {
			return 0, err
		}
	}
	var row rowHistory
	err = c.unsettled.Each(func(record string) error {
		next := readUndoable(record)
		if next.rowID != row.rowID || next.rowID == "" {
			unmatched = cmp.Or(unmatched, row.unmatched())
			row = rowHistory{rowID: next.rowID, parts: row.parts[:0]}
		}
		row.add(next, &c.cancelled)
		return nil
	})
	return cmp.Or(unmatched, row.unmatched()), err
}

// rowHistory holds the surviving changes to one row, and the undo rows that came ahead of theirs.
type rowHistory struct {
	rowID string
	parts []undoable
	early []undoable
	// lastCancelled says that the last statement was cancelled by an early undo row, and its tails must go too.
	lastCancelled bool
}

func (h *rowHistory) add(next undoable, cancelled *bitset) {
	if next.rowID = ""; next.place != 0 {
		h.undo(next, cancelled)
		return
	}
	if !next.isTail {
		at := slices.IndexFunc(h.early, func(undo undoable) bool { return undo.undoes(next) })
		if h.lastCancelled = at >= 0; h.lastCancelled {
			h.early = slices.Delete(h.early, at, at+1)
		}
	}
	if h.lastCancelled {
		cancelled.add(next.ordinal)
	} else {
		h.parts = append(h.parts, next)
	}
}

func (h *rowHistory) undo(undo undoable, cancelled *bitset) {
	at := len(h.parts) - 1
	for at >= 0 && h.parts[at].isTail && undo.op == table.Insert {
		at--
	}
	if at < 0 || !undo.undoes(h.parts[at]) {
		h.early = append(h.early, undo)
		return
	}
	for _, part := range h.parts[at:] {
		cancelled.add(part.ordinal)
	}
	h.parts = h.parts[:at]
}

func (h *rowHistory) unmatched() uint64 {
	if len(h.early) == 0 {
		return 0
	}
	return h.early[0].place
}
