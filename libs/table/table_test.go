package table_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func TestPositionTextSortsAsPositionsDo(t *testing.T) {
	position := rapid.Make[table.Position]()
	rapid.Check(t, func(t *rapid.T) {
		a, b := position.Draw(t, "a"), position.Draw(t, "b")
		if again, err := table.ParsePosition(a.String()); err != nil || again != a || strings.Compare(a.String(), b.String()) != a.Compare(b) {
			t.Fatalf("%s and %s: %v", a, b, err)
		}
	})
}

func TestNamesFoldUnlessQuoted(t *testing.T) {
	for typed, want := range map[string]table.Name{
		" crm . orders ": {Owner: "CRM", Table: "ORDERS"}, `"a.b"."c d"`: {Owner: "a.b", Table: "c d"}, "crm.客户$": {Owner: "CRM", Table: "客户$"},
	} {
		got, err := table.ParseName(typed)
		if again, _ := table.ParseName(got.Quoted()); err != nil || got != want || again != want {
			t.Errorf("%q reads as %v, %v", typed, got, err)
		}
	}
	pattern, _ := table.ParsePattern("crm.A$*")
	if !pattern.Matches(table.Name{Owner: "CRM", Table: "A$1"}) || pattern.Matches(table.Name{Owner: "CRM2", Table: "A$1"}) {
		t.Error("the pattern matches wrongly")
	}
}

func TestADefinitionSurvivesStorageAndANewerOneIsRefused(t *testing.T) {
	def := &table.Definition{
		Name: table.Name{Owner: "CRM", Table: "T"}, Generation: 1 << 63, Charset: "ZHS16GBK", Key: []int{0}, KeyUnproven: true,
		Columns: []table.Column{{ID: 3, Name: "N", Type: value.Type{Base: value.Char, Length: 2}, NotNull: true, Fill: value.Text("  "), Unstable: true}},
		Indexes: []table.Index{{Name: "I", Columns: []int{0}, Unique: true}},
	}
	stored, _ := json.Marshal(def)
	var read table.Definition
	if err := json.Unmarshal(stored, &read); err != nil || !read.Equal(def) {
		t.Errorf("%s reads as %+v: %v", stored, read, err)
	}
	if err := json.Unmarshal([]byte(`{"format":2,"columns":"of another shape"}`), &read); err == nil || !strings.Contains(err.Error(), "upgrade redoflow") {
		t.Errorf("a newer format gives %v", err)
	}
}

func TestASlabHandsOutBlankMemoryOnceAndThenReusesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var slab table.Slab[int]
		sizes := rapid.SliceOf(rapid.IntRange(0, 5000)).Draw(t, "sizes")
		taken := make([][]int, len(sizes))
		round := func() {
			for i, size := range sizes {
				taken[i] = slab.Next(size)
				for j := range taken[i] {
					taken[i][j] += i + 1
				}
			}
			for i, items := range taken {
				if cap(items) != sizes[i] || slices.ContainsFunc(items, func(n int) bool { return n != i+1 }) {
					t.Fatalf("slice %d was not blank, or shares its memory", i)
				}
			}
			slab.Reset()
		}
		if allocations := testing.AllocsPerRun(2, round); allocations > 0 {
			t.Fatalf("%v allocations after the first round", allocations)
		}
	})
}
