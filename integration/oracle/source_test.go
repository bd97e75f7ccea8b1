package oracle_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/oracle/oraclesim"
	"github.com/redoflow/redoflow/libs/oracle/statement"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type row = oraclesim.Row

// application changes a database, simulated or real.
type application interface {
	ddl(text string) error
	begin(def *table.Definition) transaction
}

// transaction changes one table. Savepoint returns the call that rolls back to it.
type transaction interface {
	insert(row)
	update(where, set row)
	delete(where row)
	savepoint() func()
	commit()
	rollback()
}

// source is a database under test.
type source struct {
	*testing.T
	application
	mining, tables *oracle.Session
	database       *oracle.Database
}

// onEachSource runs a test on the real database that ORACLE_URL names, or else on the simulator in each of its shapes.
func onEachSource(t *testing.T, test func(*source)) {
	run := func(name, url string, options oracle.Options, app application) {
		t.Run(name, func(t *testing.T) {
			s := &source{T: t, application: app, database: must(oracle.Open(url, options))}
			s.mining, s.tables = must(s.database.Connect(t.Context(), oracle.ForMining)), must(s.database.Connect(t.Context(), oracle.ForTables))
			defer s.mining.Close()
			defer s.tables.Close()
			test(s)
		})
	}
	if url := os.Getenv("REDOFLOW_TEST_ORACLE"); url != "" {
		pdb := os.Getenv("REDOFLOW_TEST_ORACLE_PDB")
		run("oracle", url, oracle.Options{PDB: pdb}, realApplication{t, url, pdb})
		return
	}
	for name, options := range map[string]oraclesim.Options{
		"11g-gbk": {Release: 11, Charset: "ZHS16GBK", Zone: time.FixedZone("", 8*3600)},
		"19c-rac": {Threads: 2, LogRows: 50, Traps: oraclesim.LateFlush | oraclesim.PrivateStrands | oraclesim.Noise | oraclesim.PartialXIDs},
		"23-root": {Release: 23, PDB: "SALES", BlockLOBs: true, Traps: oraclesim.Noise},
		"19c-pdb": {PDB: "SALES", Charset: "ZHS32GB18030"},
	} {
		db := oraclesim.New(options)
		server := must(db.Serve())
		t.Cleanup(server.Close)
		url := server.URL()
		if name == "19c-pdb" {
			url = server.PDBURL()
		}
		run(name, url, oracle.Options{Driver: oraclesim.Dial, PDB: options.PDB}, simulated{db: db})
	}
}

// create makes a table of the user's own, which logs all columns, and drops it after the test.
func (s *source) create(columns string) *table.Definition {
	name := table.Name{Owner: s.tables.Server.User, Table: "RF_" + rand.Text()[:12]}
	check(s.ddl("CREATE TABLE " + statement.QuoteTable(name) + " (" + columns + ")"))
	s.Cleanup(func() { _ = s.ddl("DROP TABLE " + statement.QuoteTable(name) + " PURGE") })
	check(s.ddl("ALTER TABLE " + statement.QuoteTable(name) + " ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS"))
	r := &oracle.Reader{Table: must(s.tables.Describe(s.Context(), name)).Definition()}
	s.await("flashback queries to work", func() bool { // Oracle refuses them for a few seconds after DDL.
		return r.ByRowID(s.Context(), s.tables, s.now(), oracle.RowIDRange{}, func(table.Row) error { return nil }) == nil
	})
	return r.Table
}

func (s *source) now() uint64 {
	scn, _, err := s.tables.Now(s.Context())
	return must(scn, err)
}

func (s *source) await(what string, holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(time.Since(start)/10 + time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			s.Fatal("gave up waiting for " + what)
		}
	}
}

type simulated struct {
	db    *oraclesim.Database
	tx    *oraclesim.Txn
	table string
}

func (s simulated) ddl(text string) error { return s.db.DDL(text) }
func (s simulated) insert(r row)          { s.tx.Insert(s.table, r) }
func (s simulated) update(where, set row) { s.tx.Update(s.table, where, set) }
func (s simulated) delete(where row)      { s.tx.Delete(s.table, where) }
func (s simulated) commit()               { s.tx.Commit() }
func (s simulated) rollback()             { s.tx.Rollback() }

func (s simulated) begin(def *table.Definition) transaction {
	return simulated{s.db, s.db.Begin(), def.Name.String()}
}

func (s simulated) savepoint() func() {
	savepoint := s.tx.Savepoint()
	return func() { s.tx.RollbackTo(savepoint) }
}

type realApplication struct {
	t        *testing.T
	url, pdb string
}

func (a realApplication) connect() *sql.DB {
	pool := sql.OpenDB(oracle.GoOra(a.url))
	if pool.SetMaxOpenConns(1); a.pdb != "" {
		must(pool.Exec(statement.SetContainer(a.pdb)))
	}
	must(pool.Exec(statement.SetFormats))
	must(pool.Exec(statement.SetTimeZone))
	return pool
}

func (a realApplication) ddl(text string) error {
	pool := a.connect()
	defer pool.Close()
	_, err := pool.Exec(text)
	return err
}

func (a realApplication) begin(def *table.Definition) transaction {
	pool := a.connect()
	tx := must(pool.Begin())
	a.t.Cleanup(func() { _, _ = tx.Rollback(), pool.Close() })
	return realTransaction{tx, def}
}

type realTransaction struct {
	tx  *sql.Tx
	def *table.Definition
}

func (r realTransaction) commit()   { check(r.tx.Commit()) }
func (r realTransaction) rollback() { check(r.tx.Rollback()) }

func (r realTransaction) savepoint() func() {
	must(r.tx.Exec("SAVEPOINT P"))
	return func() { must(r.tx.Exec("ROLLBACK TO P")) }
}

func (r realTransaction) insert(values row) {
	var names, literals []string
	for name, text := range values {
		names, literals = append(names, statement.Quote(name)), append(literals, r.literal(name, text))
	}
	r.exec("INSERT INTO %s (%s) VALUES (%s)", strings.Join(names, ", "), strings.Join(literals, ", "))
}

func (r realTransaction) update(where, set row) {
	r.exec("UPDATE %s SET %s WHERE %s", r.equations(set, ", "), r.equations(where, " AND "))
}

func (r realTransaction) delete(where row) {
	r.exec("DELETE FROM %s WHERE %s", r.equations(where, " AND "))
}

func (r realTransaction) exec(format string, parts ...any) {
	must(r.tx.Exec(fmt.Sprintf(format, append([]any{statement.QuoteTable(r.def.Name)}, parts...)...)))
}

func (r realTransaction) equations(values row, separator string) string {
	var all []string
	for name, text := range values {
		all = append(all, statement.Quote(name)+" = "+r.literal(name, text))
	}
	return strings.Join(all, separator)
}

// literal leaves most conversions to the session's formats.
func (r realTransaction) literal(column, text string) string {
	const longestLiteral = 1000
	t := r.def.Columns[r.def.Find(column)].Type
	switch characters := []rune(text); {
	case text == "":
		return "NULL"
	case t.Base == value.Clob && len(characters) > longestLiteral:
		return "TO_CLOB(" + r.literal(column, string(characters[:longestLiteral])) + ") || " + r.literal(column, string(characters[longestLiteral:]))
	case t.Base == value.NChar || t.Base == value.NVarchar2 || t.Base == value.NClob:
		escaped := ""
		for _, unit := range utf16.Encode(characters) {
			escaped += fmt.Sprintf(`\%04X`, unit)
		}
		return "UNISTR('" + escaped + "')"
	case t.Kind() == value.KindBytes:
		return "HEXTORAW('" + text + "')"
	case t.Base == value.TimestampTZ && !strings.Contains(text, "."):
		text = text[:len(text)-len(" +00:00")] + ".0" + text[len(text)-len(" +00:00"):]
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
