package expr_test

import (
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/expr"
	"github.com/redoflow/redoflow/libs/value"
)

func entriesOf(t testing.TB, pairs ...value.Value) *expr.Entries {
	t.Helper()
	entries := &expr.Entries{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if err := entries.Add(pairs[0], pairs[1]); err != nil {
			t.Fatal(err)
		}
	}
	return entries
}

func lookupOf(t testing.TB, pairs ...value.Value) *expr.Lookup {
	lookup := &expr.Lookup{}
	lookup.Swap(entriesOf(t, pairs...))
	return lookup
}

func TestSubstitute(t *testing.T) {
	text := value.Text
	scope, row := sample(t, "")
	scope.Lookups = map[string]*expr.Lookup{
		"TEXTS": lookupOf(t, text("1"), text("one"), text("01"), text("first"), text("02"), text("two"), text("03"), text("a"), text("003"), text("b"),
			text("ab"), text("letters"), text("blank"), value.Null(), text("2024-03-05"), text("day"), value.Null(), text("never")),
		"NUMBERS": lookupOf(t, value.Int(1), value.Decimal(5, 1), value.Float64(2), text("two")),
		"DATES":   lookupOf(t, value.Time(value.Civil{Year: 2024, Month: 3, Day: 5}), text("day")),
		"EMPTY":   {},
	}
	for text, want := range map[string]string{
		"SUBSTITUTE('01', 'texts')":              "first",
		"SUBSTITUTE(1, 'texts')":                 "one",
		"SUBSTITUTE(2, 'texts')":                 "two",
		"SUBSTITUTE(3, 'texts')":                 "error: several keys",
		"SUBSTITUTE('2', 'texts')":               "NULL",
		"SUBSTITUTE('AB', 'texts', 'not found')": "not found",
		"SUBSTITUTE(NULL, 'texts', 'not found')": "NULL",
		"SUBSTITUTE('blank', 'texts', 'x')":      "NULL",
		"SUBSTITUTE(CODE, 'texts')":              "letters",
		"SUBSTITUTE(RPAD('ab', 4), 'texts', 0)":  "0",
		"SUBSTITUTE(DATE '2024-03-05', 'texts')": "day",
		"SUBSTITUTE('1', 'texts', 1/0)":          "one",
		"SUBSTITUTE('001', 'numbers')":           ".5",
		"SUBSTITUTE(2f, 'numbers')":              "two",
		"SUBSTITUTE('x', 'numbers', ID)":         "42",
		"SUBSTITUTE('2024-3-5', 'dates')":        "day",
		"SUBSTITUTE(1, 'empty', 'none')":         "none",
		"SUBSTITUTE(1, FNAME)":                   "error: in single quotes",
	} {
		expect(t, text, want, scope, row...)
	}
}

func TestSwapAffectsLaterEvaluations(t *testing.T) {
	lookup := &expr.Lookup{}
	e := compile(t, "UPPER(SUBSTITUTE(1, 'm'))", expr.Scope{Lookups: map[string]*expr.Lookup{"M": lookup}})
	for _, result := range []string{"OLD", "NEW"} {
		lookup.Swap(entriesOf(t, value.Text("1"), value.Text(result)))
		v, err := e.Eval(nil, now)
		checkResult(t, "after a swap", result, v, err)
	}
}

func TestEntriesRefuseConflictsAndLongValues(t *testing.T) {
	one, a := value.Int(1), value.Text("a")
	entries := entriesOf(t, one, a, one, a)
	checkResult(t, "a conflict", `error: the key "1" has two values, "a" and "b"`, value.Null(), entries.Add(one, value.Text("b")))
	checkResult(t, "a long value", "error: limit of 4000 bytes", value.Null(), entries.Add(a, value.Text(strings.Repeat("x", 4001))))
	if entries.Len() != 1 {
		t.Errorf("Len() = %d, want 1", entries.Len())
	}
}
