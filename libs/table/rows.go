package table

import (
	"slices"

	"github.com/redoflow/redoflow/libs/value"
)

// Rows hands out the memory of rows, many to an allocation. The zero Rows is ready for use.
type Rows struct {
	block []value.Value
}

// Reset takes back the rows that were handed out, and makes room for that many values.
func (r *Rows) Reset(values int) {
	clear(r.block)
	r.block = slices.Grow(r.block[:0], values)
}

// Next returns a row of NULLs.
func (r *Rows) Next(width int) Row {
	const mostValues = 4096
	if cap(r.block)-len(r.block) < width {
		r.block = make([]value.Value, 0, max(min(2*cap(r.block), mostValues), width))
	}
	start := len(r.block)
	r.block = r.block[:start+width]
	return r.block[start : start+width : start+width]
}
