package kafka

import (
	"encoding/binary"
	"io"
	"math/bits"
	"sync"
)

// chunkMemory holds the batches that one fetch gave for a topic, and the records that point into them.
type chunkMemory struct {
	batches []byte
	records []Record
}

// spareChunks holds memory by its size, a power of two, so that a topic with few records never takes a large piece.
var spareChunks [22]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

func borrowChunk(size int) *chunkMemory {
	class := sizeClass(size)
	if class >= len(spareChunks) {
		return &chunkMemory{batches: make([]byte, size)}
	}
	memory, found := spareChunks[class].Get().(*chunkMemory)
	if !found {
		memory = &chunkMemory{batches: make([]byte, 1<<class)}
	}
	memory.batches = memory.batches[:size]
	return memory
}

func (m *chunkMemory) release() {
	if class := sizeClass(cap(m.batches)); class < len(spareChunks) {
		clear(m.records) // Those of a compressed batch point elsewhere.
		m.records = m.records[:0]
		spareChunks[class].Put(m)
	}
}

// fetchedBatches is the field of a response that holds a topic's batches. Its memory is nil if there are none.
type fetchedBatches struct{ memory *chunkMemory }

func (b fetchedBatches) bytes() []byte {
	if b.memory == nil {
		return nil
	}
	return b.memory.batches
}

// ReadFrom is how kafka-go lets a field decode itself.
func (b *fetchedBatches) ReadFrom(r io.Reader) (int64, error) {
	var size int32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil || size <= 0 {
		return 0, err
	}
	b.memory = borrowChunk(int(size))
	n, err := io.ReadFull(r, b.memory.batches)
	return int64(n), err
}
