package logminer

import (
	"fmt"
	"slices"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

// snapshotRecord is explained in schemas/captured.avsc. A keyed table's progress is not in it, since its topic shows that.
type snapshotRecord struct {
	Reading    bool       `json:"reading"`
	Columns    string     `json:"columns"`
	Estimate   int64      `json:"estimate"`
	Ranges     []keyRange `json:"ranges,omitempty"`
	Bounds     []string   `json:"bounds,omitempty"`
	RowsBefore uint64     `json:"rows_before"`
}

// keyRange is the rows that were read as of one SCN: those after the range before it, up to a key in canonical text.
type keyRange struct {
	SCN     uint64   `json:"scn"`
	Through []string `json:"through,omitempty"`
}

// lastSCN is the SCN at which the snapshot reads, or ended; 0 if there was none.
func (s snapshotRecord) lastSCN() uint64 {
	if len(s.Ranges) == 0 {
		return 0
	}
	return s.Ranges[len(s.Ranges)-1].SCN
}

// continueAt ends the last range at a key, and has the rest read as of a newer SCN.
func (s *snapshotRecord) continueAt(scn uint64, through oracle.Key) {
	texts := make([]string, len(through))
	for i, v := range through {
		texts[i] = v.String()
	}
	ranges := slices.Clone(s.Ranges[:len(s.Ranges)-1])
	if isEmpty := len(ranges) > 0 && slices.Equal(ranges[len(ranges)-1].Through, texts); !isEmpty {
		ranges = append(ranges, keyRange{s.lastSCN(), texts})
	}
	s.Ranges = slices.Concat(ranges, []keyRange{{SCN: scn}})
}

// holds returns the test of whether a change to a row, committed at an SCN, is already in the snapshot.
// It is nil if the snapshot is of one SCN, which the table's place covers.
func (s *snapshotRecord) holds() func(*table.Definition, table.Row, uint64) bool {
	if len(s.Ranges) < 2 {
		return nil
	}
	ranges, last := s.Ranges, s.lastSCN()
	return func(def *table.Definition, row table.Row, scn uint64) bool {
		if scn >= last {
			return false
		}
		i, _ := slices.BinarySearchFunc(ranges[:len(ranges)-1], oracle.KeyOf(def, row), func(r keyRange, key oracle.Key) int {
			return oracle.CompareKeys(def, r.lastKey(def), key)
		})
		return scn < ranges[i].SCN
	}
}

func (r keyRange) lastKey(def *table.Definition) oracle.Key {
	key := make(oracle.Key, len(def.Key))
	for i := range min(len(key), len(r.Through)) {
		// The text was written from a value of this column, since DDL within a snapshot starts it again.
		key[i], _ = value.Parse(def.Columns[def.Key[i]].Type.Kind(), r.Through[i])
	}
	return key
}

// columnsOf differs for two definitions if a snapshot that began under one cannot go on under the other.
func columnsOf(def *table.Definition) string {
	ids := make([]int, len(def.Columns))
	for i, column := range def.Columns {
		ids[i] = column.ID
	}
	return fmt.Sprint(ids, def.Key, hasOrder(def))
}
