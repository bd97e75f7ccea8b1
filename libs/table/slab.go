package table

import "github.com/redoflow/redoflow/libs/value"

// Rows hands out the memory of rows, which start as NULLs.
type Rows = Slab[value.Value]

// Slab hands out slices, many to an allocation. One that is reset between like amounts of work soon allocates nothing.
// The zero Slab is ready for use.
type Slab[T any] struct {
	block []T
	// taken counts the items handed out since the last Reset.
	taken int
}

// Next returns n zero items.
func (s *Slab[T]) Next(n int) []T {
	// A slice keeps its whole block alive, so blocks stay small unless they are reused.
	const mostItems = 4096
	if cap(s.block)-len(s.block) < n {
		s.block = make([]T, 0, max(min(2*cap(s.block), mostItems), n))
	}
	start := len(s.block)
	s.block, s.taken = s.block[:start+n], s.taken+n
	return s.block[start : start+n : start+n]
}

// Reset takes back all that was handed out, which must no longer be in use.
func (s *Slab[T]) Reset() {
	const mostItems = 256 << 10
	if min(s.taken, mostItems) > cap(s.block) {
		s.block = make([]T, 0, min(s.taken+s.taken/8, mostItems))
	}
	clear(s.block)
	s.block, s.taken = s.block[:0], 0
}
