// Package rules_test tries lookups on a real MySQL server.
package rules_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/redoflow/redoflow/integration/stack"
	"github.com/redoflow/redoflow/libs/retry"
	"github.com/redoflow/redoflow/libs/rules"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDatabase returns a database with a table of codes, and a function that runs statements in it.
func newDatabase(t *testing.T) (*driver.Config, func(string)) {
	config, err := driver.ParseDSN(stack.MySQL(t))
	must(t, err)
	db, err := sql.Open("mysql", config.FormatDSN())
	must(t, err)
	db.SetMaxOpenConns(1)
	exec := func(statement string) {
		t.Helper()
		_, err := db.Exec(statement)
		must(t, err)
	}
	config.DBName = stack.Name(t)
	exec("CREATE DATABASE " + config.DBName)
	t.Cleanup(func() {
		exec("DROP DATABASE " + config.DBName)
		must(t, db.Close())
	})
	exec("USE " + config.DBName)
	exec("CREATE TABLE codes (id INT UNSIGNED, code VARCHAR(9), price DECIMAL(40,2), day DATE, name VARCHAR(20) CHARACTER SET gbk)")
	exec(`INSERT INTO codes VALUES (1, '01', 1.50, '2026-03-01', '一'), (2, 'b', 12345678901234567890123456789012.25, '2026-03-02', '二，两'),
		(3, 'c', NULL, NULL, NULL), (NULL, NULL, 0, NULL, 'no key')`)
	return config, exec
}

var source = &table.Definition{Name: table.Name{Owner: "A", Table: "T"}, Columns: []table.Column{{ID: 1, Name: "N", Type: value.Type{Base: value.Number}}}}

type lookup struct {
	settings *settings.Settings
	file     *rules.File
}

func newLookup(t *testing.T, config *driver.Config, query, key string) lookup {
	t.Helper()
	dir := t.TempDir()
	conf := fmt.Sprintf("[RULES]\nRULES=T\nMAP_NAMES=codes\ncodes=%s\n[T]\nDS_OWNER=A\nDS_TNAME=T\nCOL_MAP_1=N:X[SUBSTITUTE(%s,'codes','none')]", query, key)
	must(t, os.WriteFile(filepath.Join(dir, "rule.conf"), []byte(conf), 0o600))
	s, err := settings.Parse(filepath.Join(dir, "redoflow.yaml"),
		fmt.Sprintf("name: t\nsource: {dump: .}\nrules: rule.conf\nlookups: {database: %q, max_size: 2KB}", config.FormatDSN()))
	must(t, err)
	file, err := rules.Load(s)
	must(t, err)
	return lookup{s, file}
}

// answers loads the lookup, and returns what it gives for N from 1 to 4.
func (l lookup) answers(t *testing.T) (string, error) {
	t.Helper()
	_, loadErr := l.file.LoadLookups(t.Context(), l.settings)
	plan, err := l.file.Compile(source, source.Name)
	must(t, err)
	var answers []string
	for n := range int64(4) {
		row, err := plan.Row(table.Row{value.Int(n + 1)}, 0)
		must(t, err)
		answers = append(answers, row[0].String())
	}
	return strings.Join(answers, "|"), loadErr
}

func TestLookupsFromMySQL(t *testing.T) {
	config, _ := newDatabase(t)
	for _, c := range [][3]string{
		{"select id, name from codes;", "N", "一|二，两||none"},
		{"select id，concat（name，'（）'） from codes where name＝‘二，两’", "N", "none|二，两（）|none|none"},
		{"select id, name from codes where name <> '?'", "TO_CHAR(N)", "一|二，两|none|none"},
		{"select code, price from codes", "DECODE(N,1,'01',2,'b',3,'C')", "1.5|12345678901234567890123456789012.25|none|"},
		{"with c as (select * from codes) select day, id from c", "DATE '2026-02-28'+N", "1|2|none|none"},
		{"select id, day from codes", "N", "2026-03-01 00:00:00|2026-03-02 00:00:00||none"},
	} {
		if got, err := newLookup(t, config, c[0], c[1]).answers(t); err != nil || got != c[2] {
			t.Errorf("%s\n got %s, %v\nwant %s", c[0], got, err, c[2])
		}
	}
}

func TestLookupMistakesNameTheirLine(t *testing.T) {
	config, _ := newDatabase(t)
	for query, want := range map[string]string{
		"select id from codes":                        "this selects 1",
		"select id, code, day from codes where 1 = 0": "this selects 3",
		"select 7, code from codes":                   `"01"`,
		"select id, nick from codes":                  "Unknown column 'nick'",
		"select id, name from missing":                "doesn't exist",
		"with recursive n (i) as (select 1 union all select i + 1 from n where i < 900) select i, i from n": "raise lookups.max_size",
	} {
		_, err := newLookup(t, config, query, "N").answers(t)
		if !retry.IsPermanent(err) || !strings.Contains(err.Error(), "rule.conf:4: lookup CODES: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", query, err, want)
		}
	}
	config.Passwd = "mistyped"
	if _, err := newLookup(t, config, "select 1, 2", "N").answers(t); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "lookups.database") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestRefreshFollowsTheTable(t *testing.T) {
	config, exec := newDatabase(t)
	l := newLookup(t, config, "select id, code from codes", "N")
	for _, c := range []struct {
		statement, want string
		fails           bool
	}{
		{"DELETE FROM codes WHERE id = 3", "01|b|none|none", false},
		{"UPDATE codes SET code = 'z' WHERE id = 1", "z|b|none|none", false},
		{"INSERT INTO codes (id, code) VALUES (4, 'x'), (4, 'y')", "z|b|none|none", true},
		{"DELETE FROM codes WHERE code = 'x'", "z|b|none|y", false},
	} {
		exec(c.statement)
		if got, err := l.answers(t); got != c.want || (err != nil) != c.fails {
			t.Errorf("after %s: got %s, %v", c.statement, got, err)
		}
	}
}
