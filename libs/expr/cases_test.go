package expr_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/redoflow/redoflow/libs/expr"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

var now = table.InstantOf(time.Date(2026, 3, 15, 10, 20, 30, 0, time.UTC))

type sharedCase struct {
	Expr, Charset string
	Value         *string
	Error         bool
	Digits        uint32
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func sharedCases(t testing.TB) (cases []sharedCase) {
	for line := range strings.Lines(readFile(t, "testdata/expressions.jsonl")) {
		var c sharedCase
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

// evaluate also checks that the result fits the inferred type.
func evaluate(t testing.TB, text string, scope expr.Scope, row table.Row) (value.Value, error) {
	t.Helper()
	compiled, err := expr.Compile(text, scope)
	if err != nil {
		return value.Null(), err
	}
	v, err := compiled.Eval(row, now)
	if err == nil && !v.IsNull() {
		charset := ""
		if scope.Table != nil {
			charset = scope.Table.Charset
		}
		checkFits(t, text, v, compiled.Type(), charset)
	}
	return v, err
}

func checkFits(t testing.TB, text string, v value.Value, inferred value.Type, charset string) {
	t.Helper()
	if v.Kind() != inferred.Kind() {
		t.Fatalf("%s gave %q of kind %d, but has the type %s", text, v, v.Kind(), inferred)
	}
	if parsed, err := value.ParseType(inferred.String()); err != nil || parsed != inferred {
		t.Errorf("%s has the type %s, which reads back as %s, %v", text, inferred, parsed, err)
	}
	// The column's type differs from the inferred one, so that the value is really checked.
	holder := &table.Definition{Charset: charset, Columns: []table.Column{{Name: "V", Type: value.Type{Base: inferred.Base, Length: -1}}}}
	storing, err := expr.CompileAs("V", expr.Scope{Table: holder}, inferred)
	if err != nil {
		t.Fatal(err)
	}
	if stored, err := storing.Eval(table.Row{v}, now); stored != v {
		t.Errorf("%s gave %q, which its type %s holds as %q, %v", text, v, inferred, stored, err)
	}
}

func significant(t *testing.T, text string, digits uint32) string {
	d, _, err := apd.NewFromString(text)
	if err == nil {
		_, err = apd.BaseContext.WithPrecision(digits).Round(d, d)
	}
	if err != nil {
		t.Fatal(err)
	}
	d.Reduce(d)
	return d.String()
}

func TestSharedCases(t *testing.T) {
	for _, c := range sharedCases(t) {
		v, err := evaluate(t, c.Expr, expr.Scope{Table: &table.Definition{Charset: c.Charset}}, nil)
		got, want := v.String(), ""
		if c.Value != nil {
			want = *c.Value
		}
		if c.Digits > 0 && err == nil {
			got, want = significant(t, got, c.Digits), significant(t, want, c.Digits)
		}
		if c.Expr == `REGEXP_LIKE('BOOK', '([a-z])\1', 'i')` {
			if !strings.Contains(fmt.Sprint(err), "back-reference") {
				t.Errorf("%s should be refused for its back-reference, but gave %q, %v", c.Expr, got, err)
			}
		} else if (err != nil) != c.Error || got != want {
			t.Errorf("%s = %q, %v; want %q, error %t", c.Expr, got, err, want, c.Error)
		}
	}
}
