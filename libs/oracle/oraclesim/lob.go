package oraclesim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redoflow/redoflow/libs/oracle/oraclesim/internal/datum"
	"github.com/redoflow/redoflow/libs/value"
)

const (
	longestInlineLOB = 2000
	longestLOBWrite  = 1024
)

// lobCall is the DBMS_LOB call of one row. Offsets count from 1, in characters or bytes.
type lobCall struct {
	column         column
	offset, amount int
	data           string
}

// units splits a LOB into characters, or into bytes as pairs of hex digits.
func units(c column, text string) []string {
	if c.kind.Base != value.Blob {
		return strings.Split(text, "")
	}
	pairs := make([]string, len(text)/2)
	for i := range pairs {
		pairs[i] = text[2*i : 2*i+2]
	}
	return pairs
}

func blanks(c column, count int) []string {
	if c.kind.Base == value.Blob {
		return slices.Repeat([]string{"00"}, count)
	}
	return slices.Repeat([]string{" "}, count)
}

// sortLOBs separates columns by how the redo writes their values in a row.
func sortLOBs(columns []column, row image) (scalars, inline, large []column) {
	for _, c := range columns {
		switch {
		case !c.kind.IsLOB():
			scalars = append(scalars, c)
		case len(c.of(row)) > longestInlineLOB && len(units(c, c.of(row))) > longestInlineLOB:
			large = append(large, c)
		default:
			inline = append(inline, c)
		}
	}
	return scalars, inline, large
}

func (tx *Txn) insertRecords(c change) []*record {
	head := &record{code: codeInsert, layout: c.layout, rowID: c.slot.rowID, set: c.layout.stored, values: c.after, emptyLOBs: true}
	if len(c.layout.scalars) == len(c.layout.stored) {
		return []*record{head}
	}
	_, inline, large := sortLOBs(c.layout.stored, c.after)
	if inline != nil || large != nil {
		head.rowID = noRowID
	}
	records := append([]*record{head}, tx.lobRecords(c, inline, large)...)
	if inline == nil {
		records = append(records, &record{code: codeInternal, layout: c.layout, rowID: c.slot.rowID})
	}
	return records
}

func (tx *Txn) updateRecords(c change) []*record {
	scalars, inline, large := sortLOBs(c.set, c.after)
	head := &record{
		code: codeUpdate, layout: c.layout, rowID: c.slot.rowID, set: scalars, values: c.after, emptyLOBs: true,
		where: tx.db.logged(c.layout, scalars), old: c.before,
	}
	if inline == nil && large == nil {
		return []*record{head}
	}
	for _, lob := range large {
		if lob.of(c.before) == "" {
			head.set = append(head.set, lob)
		}
	}
	if head.rowID = noRowID; head.set == nil {
		return tx.lobRecords(c, inline, large)
	}
	return append([]*record{head}, tx.lobRecords(c, inline, large)...)
}

// logged returns the columns that supplemental logging puts in the WHERE of an update.
func (db *Database) logged(l *layout, changed []column) []column {
	keys := db.logging.key || l.logging.key
	if db.logging.all || l.logging.all || (keys && l.key == nil) {
		return l.scalars
	}
	return slices.DeleteFunc(slices.Clone(l.scalars), func(c column) bool {
		return !slices.Contains(changed, c) && (!keys || !slices.Contains(l.key, c))
	})
}

func (tx *Txn) lobRecords(c change, inline, large []column) (records []*record) {
	for _, lob := range large {
		data := units(lob, lob.of(c.after))
		records = append(records, tx.lobRecord(c, codeLocator, lobCall{column: lob}))
		records = append(records, tx.writeRecords(c, lob, 1, data)...)
		if c.before != nil && lob.of(c.before) != "" {
			records = append(records, tx.lobRecord(c, codeTrim, lobCall{column: lob, amount: len(data)}))
		}
	}
	if inline == nil {
		return records
	}
	return append(records, &record{
		code: codeUpdate, layout: c.layout, rowID: c.slot.rowID, set: inline, values: c.after, where: tx.db.logged(c.layout, nil), old: c.after,
	})
}

func (tx *Txn) writeRecords(c change, lob column, offset int, data []string) (records []*record) {
	for piece := range slices.Chunk(data, longestLOBWrite) {
		records = append(records, tx.lobRecord(c, codeWrite, lobCall{lob, offset, len(piece), strings.Join(piece, "")}))
		offset += len(piece)
	}
	return records
}

func (tx *Txn) lobRecord(c change, code int, call lobCall) *record {
	return &record{code: code, layout: c.layout, rowID: noRowID, lob: &call, where: tx.db.logged(c.layout, nil), old: c.after}
}

// WriteLOB is DBMS_LOB.WRITE, whose redo holds the written part alone. Offsets count from 1.
func (tx *Txn) WriteLOB(tableName string, where Row, columnName string, offset int, data string) {
	tx.editLOB(tableName, where, columnName, func(lob column, old []string) []string {
		written := units(lob, data)
		old = append(old, blanks(lob, max(offset-1+len(written)-len(old), 0))...)
		copy(old[offset-1:], written)
		return old
	}, func(c change, lob column) []*record { return tx.writeRecords(c, lob, offset, units(lob, data)) })
}

// TrimLOB is DBMS_LOB.TRIM.
func (tx *Txn) TrimLOB(tableName string, where Row, columnName string, length int) {
	tx.editLOB(tableName, where, columnName, func(_ column, old []string) []string { return old[:length] },
		func(c change, lob column) []*record {
			return []*record{tx.lobRecord(c, codeTrim, lobCall{column: lob, amount: length})}
		})
}

// EraseLOB is DBMS_LOB.ERASE.
func (tx *Txn) EraseLOB(tableName string, where Row, columnName string, offset, amount int) {
	tx.editLOB(tableName, where, columnName, func(lob column, old []string) []string {
		copy(old[offset-1:], blanks(lob, amount))
		return old
	}, func(c change, lob column) []*record {
		return []*record{tx.lobRecord(c, codeErase, lobCall{column: lob, offset: offset, amount: amount})}
	})
}

func (tx *Txn) editLOB(tableName string, where Row, columnName string, edit func(column, []string) []string, calls func(change, column) []*record) {
	defer tx.db.lock()()
	t := tx.db.table(tableName)
	lob := t.column(columnName)
	for _, s := range tx.find(t, where) {
		edited := strings.Join(edit(lob, units(lob, lob.of(s.seenBy(tx)))), "")
		after, named := tx.db.overlay(t.layout, s.seenBy(tx), Row{columnName: edited})
		c := tx.apply(t, s, after, named)
		locator := tx.lobRecord(c, codeLocator, lobCall{column: lob})
		locator.rowID = s.rowID
		tx.write(append([]*record{locator}, calls(c, lob)...)...)
	}
}

const lobDeclarations = "DECLARE \n loc_c CLOB; \n buf_c VARCHAR2(6168); \n loc_b BLOB; \n buf_b RAW(6168); \n" +
	" loc_nc NCLOB; \n buf_nc NVARCHAR2(6168); \n e_len NUMBER; \nBEGIN\n"

var lobSuffixes = map[value.Base]string{value.Clob: "c", value.Blob: "b", value.NClob: "nc"}

func (v view) lobText(r *record) string {
	suffix := lobSuffixes[r.lob.column.kind.Base]
	locator := fmt.Sprintf("%s select %s into loc_%s from %s%s for update;\n", lobDeclarations, v.quote(r.lob.column), suffix, v.target(), v.where(r))
	var call string
	switch r.code {
	case codeWrite:
		call = fmt.Sprintf(" buf_%s := %s; \n  dbms_lob.write(loc_%[1]s, %[3]d, %d, buf_%[1]s);\n",
			suffix, datum.Literal(r.lob.column.kind, r.lob.data), r.lob.amount, r.lob.offset)
	case codeTrim:
		call = fmt.Sprintf("  dbms_lob.trim(loc_%s, %d);\n", suffix, r.lob.amount)
	case codeErase:
		call = fmt.Sprintf(" e_len :=  %d; \n  dbms_lob.erase(loc_%s, e_len, %d);\n", r.lob.amount, suffix, r.lob.offset)
	}
	switch {
	case v.db.options.BlockLOBs && call != "":
		return locator + "\n" + call + "END;\n\n"
	case v.db.options.BlockLOBs || call != "":
		return call
	}
	return locator
}
