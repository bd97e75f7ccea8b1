package expr_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redoflow/redoflow/libs/expr"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

// example is an expression and what it gives: canonical text with · for a blank, NULL, or "error: " and a part of the message.
type example struct{ text, want, charset string }

// examples reads the lines "EXPR => RESULT" of testdata. A line "charset NAME" holds for those after it.
func examples(t testing.TB) (all []example) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		charset := ""
		for line := range strings.SplitSeq(readFile(t, path), "\n") {
			if text, want, found := strings.Cut(line, " => "); found {
				all = append(all, example{text, want, charset})
			} else if name, found := strings.CutPrefix(line, "charset "); found {
				charset = name
			} else if line != "" && line[0] != '#' {
				t.Fatalf("%s: stray line %q", path, line)
			}
		}
	}
	return all
}

func expect(t *testing.T, text, want string, scope expr.Scope, row ...value.Value) {
	t.Helper()
	v, err := evaluate(t, text, scope, row)
	checkResult(t, text, want, v, err)
}

func checkResult(t *testing.T, text, want string, v value.Value, err error) {
	t.Helper()
	got := v.String()
	if v.IsNull() {
		got = "NULL"
	}
	part, fails := strings.CutPrefix(want, "error: ")
	if fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != strings.ReplaceAll(want, "·", " ") {
		t.Errorf("%s = %q, %v; want %s", text, got, err, want)
	}
}

func TestExamples(t *testing.T) {
	for _, e := range examples(t) {
		expect(t, e.text, e.want, expr.Scope{Table: &table.Definition{Charset: e.charset}})
	}
}

var (
	literals     = regexp.MustCompile(`(?i)(?:DATE|TIMESTAMP|INTERVAL) '[^']*'|\w*(?:YEAR|DAY|HOUR|SECOND|TIMESTAMP)\(\d+(?:,\d)?\)|'(?:[^']|'')*'|[\d.]+E[-+]\d+|[\w.]+`)
	mustBeFixed  = regexp.MustCompile(`STANDARD_HASH|DEFAULT\(TO_|q'|Ｎ|TO_CHAR\('',`)
	plainLiteral = regexp.MustCompile(`^(?:'.|[\d.]+$)`)
)

// Nothing may depend on constant folding, or on formats being parsed ahead.
func TestColumnsGiveWhatLiteralsGive(t *testing.T) {
	all := examples(t)
	for _, c := range sharedCases(t) {
		all = append(all, example{text: c.Expr, charset: c.Charset})
	}
	for _, e := range all {
		if mustBeFixed.MatchString(e.text) {
			continue
		}
		scope, row := expr.Scope{Table: &table.Definition{Charset: e.charset}}, table.Row{}
		want, wantErr := evaluate(t, e.text, scope, nil)
		text := literals.ReplaceAllStringFunc(e.text, func(literal string) string {
			if !plainLiteral.MatchString(literal) {
				return literal
			}
			v, _ := evaluate(t, literal, scope, nil)
			column := table.Column{Name: fmt.Sprint("C", len(row)), Type: value.Type{Base: value.Number}}
			if literal[0] == '\'' {
				column.Type = value.Type{Base: value.Char, Length: max(len([]rune(v.Content())), 1), InCharacters: true}
			}
			scope.Table.Columns, row = append(scope.Table.Columns, column), append(row, v)
			return column.Name
		})
		got, err := evaluate(t, text, scope, row)
		if (err != nil) != (wantErr != nil) || err == nil && got != want {
			t.Errorf("%s = %q, %v; but %s = %q, %v", text, got, err, e.text, want, wantErr)
		}
	}
}
