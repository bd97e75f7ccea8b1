package redo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

var (
	errUnreadable = errors.New("LogMiner cannot show this change")
	errNoLocator  = errors.New("a LOB is written, but the redo does not say in which row")
)

// statement is one change with the rows that make it up.
type statement struct {
	Change
	// place is that of the row at fault, or else of the first.
	place uint64
	err   error
	// parts holds the ordinal of the first row, then of each row that may have come from a later
	// statement of the application, and so may be undone alone.
	parts []uint64
	// isVoid marks a change to nothing but skipped columns, which shows no row.
	isVoid bool
}

// folder joins the several rows that one statement on a LOB table gives.
type folder struct {
	*parser
	lobLimit int64
	emit     func(*statement) error

	open   statement
	isOpen bool
	// takesUpdate says that the open statement began without a ROWID, which an UPDATE of its LOBs may yet bring.
	takesUpdate bool
	lobs        []*lob
	locator     locator
	// callFollows says that the last locator had a real ROWID, which marks the application's own call of DBMS_LOB, and is not yet used.
	callFollows bool
	// strayWrite is the place of a LOB write that came ahead of its insert, or 0.
	strayWrite uint64
	next       statement
}

func (f *folder) add(ordinal uint64, e *entry) error {
	switch e.operation {
	case SelectLOB, WriteLOB, TrimLOB, EraseLOB, EraseLOBAsDocumented:
		return f.addLOBRow(ordinal, e)
	}
	next := f.begin(ordinal, e)
	switch {
	case e.operation > Update || e.sql == "":
		if next.Op, next.isVoid = 0, f.concernsSkippedColumn(e); !next.isVoid {
			next.err = fmt.Errorf("%w (operation code %d)", errUnreadable, e.operation)
		} else if e.operation > Update && e.operation != BeginXML && e.operation != BeginLongString {
			return nil
		}
	default:
		next.err = f.statement(e, &next.Change)
	}
	if !f.layout.hasLOB {
		return f.emit(next)
	}
	if f.isOpen && e.operation == Update {
		if next.err != nil {
			f.open.fail(next.err, e) // It may have held the open statement's LOBs.
		} else if f.isClosingUpdate(next) {
			f.takeUpdate(ordinal, next)
			return f.close()
		}
	}
	if err := f.replaceOpen(); err != nil {
		return err
	}
	if e.operation == Insert && f.strayWrite != 0 {
		f.forgetEmptyLOBs()
	}
	if e.rowID != "" || e.operation == Delete || f.open.err != nil || f.open.isVoid {
		return f.close()
	}
	return nil
}

// begin starts the next statement, which is not yet the open one.
func (f *folder) begin(ordinal uint64, e *entry) *statement {
	f.next = statement{
		Change: Change{Op: table.Update, RowID: e.rowID, Sequence: e.sequence, Size: len(e.sql)},
		place:  e.place, parts: append(f.next.parts[:0], ordinal),
	}
	return &f.next
}

func (f *folder) replaceOpen() error {
	err := f.close()
	f.open, f.next = f.next, f.open
	f.isOpen, f.takesUpdate = true, f.open.RowID == ""
	return err
}

func (s *statement) beginPart(ordinal uint64) {
	if s.parts[len(s.parts)-1] != ordinal {
		s.parts = append(s.parts, ordinal)
	}
}

func (s *statement) fail(err error, at *entry) {
	if s.err == nil {
		s.err, s.place = err, at.place
	}
}

func (f *folder) concernsSkippedColumn(e *entry) bool {
	switch e.operation {
	case BeginXML, WriteXML, EndXML, Update:
		return f.layout.skipsAll(isXML)
	case BeginLongString, WriteLongString, EndLongString:
		return f.layout.skipsAll(isLongString)
	}
	return false
}

// continues reports whether a row with this WHERE clause and ROWID is about the open statement's row.
func (f *folder) continues(where table.Row, rowID string) bool {
	if !f.isOpen || rowID != "" && f.open.RowID != "" && rowID != f.open.RowID {
		return false
	}
	for place, v := range where {
		if after := f.open.After[place]; v != after && !v.IsAbsent() && !after.IsAbsent() && !f.layout.def.Columns[place].Type.IsLOB() {
			return false
		}
	}
	return true
}

func (f *folder) isClosingUpdate(update *statement) bool {
	isScalar := func(place int) bool { return !f.layout.def.Columns[place].Type.IsLOB() }
	return f.takesUpdate && update.RowID != "" && !update.isVoid && !slices.ContainsFunc(f.set, isScalar) && f.continues(update.Before, update.RowID)
}

func (f *folder) takeUpdate(ordinal uint64, update *statement) {
	edited := len(f.lobs)
	f.lobs = slices.DeleteFunc(f.lobs, func(l *lob) bool { return slices.Contains(f.set, l.place) })
	if f.open.Op == table.Insert || len(f.lobs) < edited {
		f.open.beginPart(ordinal)
	}
	f.open.RowID, f.open.Size = update.RowID, f.open.Size+update.Size
	for _, place := range f.set {
		f.open.assign(place, update.After[place])
	}
}

func (c *Change) assign(place int, v value.Value) {
	c.After[place] = v
	if c.Unrevealed = slices.DeleteFunc(c.Unrevealed, func(p int) bool { return p == place }); v.IsAbsent() {
		c.Unrevealed = append(c.Unrevealed, place)
	}
}

// forgetEmptyLOBs follows a stray write, which may have filled any of the insert's LOBs.
func (f *folder) forgetEmptyLOBs() {
	for place, v := range f.open.After {
		if v.IsNull() && f.layout.def.Columns[place].Type.IsLOB() {
			f.open.assign(place, value.Absent())
		}
	}
	f.strayWrite = 0
}

func (f *folder) addLOBRow(ordinal uint64, e *entry) error {
	selected, calls, err := f.lobBlock(e)
	switch {
	case e.operation == SelectLOB || err != nil:
		f.locator, f.callFollows = selected, e.rowID != ""
	case selected.where != nil:
		// In the block form only the row before, which has no text, may show the real ROWID.
		if f.locator.where == nil || slices.Equal(f.locator.where, selected.where) {
			selected.rowID = f.locator.rowID
		}
		f.locator = selected
	}
	f.locator.rowID = cmp.Or(e.rowID, f.locator.rowID)
	switch {
	case err != nil && f.isOpen:
		f.open.fail(err, e)
		return nil
	case err != nil:
		f.begin(ordinal, e).err = err
		return f.emit(&f.next)
	case len(calls) == 0:
		return nil
	case f.locator.where == nil:
		f.strayWrite = cmp.Or(e.place, 1)
		return nil
	}
	if !f.continues(f.locator.where, f.locator.rowID) {
		next := f.begin(ordinal, e)
		next.RowID, next.Before, next.After = f.locator.rowID, slices.Clone(f.locator.where), slices.Clone(f.locator.where)
		next.err = f.checkKey(next.Before)
		if err := f.replaceOpen(); err != nil {
			return err
		}
	}
	f.open.RowID, f.open.Size = cmp.Or(f.open.RowID, f.locator.rowID), f.open.Size+len(e.sql)
	if f.callFollows {
		f.open.beginPart(ordinal)
		f.callFollows = false
	}
	if place := f.locator.place; place != hidden && !f.layout.skipped[place] && f.open.err == nil {
		for _, call := range calls {
			if err := f.edit(ordinal, place, call); err != nil {
				f.open.fail(columnError{f.layout.def.Columns[place].Name, err}, e)
			}
		}
	}
	return nil
}

func (f *folder) edit(ordinal uint64, place int, call lobCall) error {
	columnType := &f.layout.def.Columns[place].Type
	at := slices.IndexFunc(f.lobs, func(l *lob) bool { return l.place == place })
	if isWhole := call.operation == WriteLOB && call.offset == 1; isWhole && (at >= 0 || f.open.Op == table.Insert) {
		f.open.beginPart(ordinal)
	}
	if at < 0 {
		at, f.lobs = len(f.lobs), append(f.lobs, newLOB(place, columnType.Kind() == value.KindText, f.open.After[place]))
	}
	switch edited := f.lobs[at]; call.operation {
	case TrimLOB:
		edited.trim(call.amount)
	case EraseLOB:
		edited.erase(call.offset-1, call.amount)
	default:
		data, err := f.convertFor(place, call.data)
		if err != nil {
			return err
		}
		if edited.write(call.offset-1, call.amount, data.Content(), f.lobLimit) != nil {
			return fmt.Errorf("%w of %d bytes", errLargeLOB, f.lobLimit)
		}
	}
	return nil
}

// close emits the open statement, if there is one.
func (f *folder) close() error {
	if !f.isOpen {
		return nil
	}
	for _, edited := range f.lobs {
		f.open.assign(edited.place, edited.value())
	}
	f.isOpen, f.lobs = false, nil
	return f.emit(&f.open)
}

// end follows the last row.
func (f *folder) end() error {
	if err := f.close(); err != nil || f.strayWrite == 0 {
		return err
	}
	return f.emit(&statement{Change: Change{Op: table.Update}, place: f.strayWrite, err: errNoLocator})
}
