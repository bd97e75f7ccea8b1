// Package oracle_test holds what libs/oracle expects of Oracle. The same tests run on the simulator and, with
// `make test-oracle`, on a real database.
package oracle_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/redoflow/redoflow/libs/oracle"
	"github.com/redoflow/redoflow/libs/oracle/statement"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
	"github.com/redoflow/redoflow/services/capture/ddl"
	"github.com/redoflow/redoflow/services/capture/redo"
	"github.com/redoflow/redoflow/services/capture/spill"
)

func (s *source) equal(what string, want, got any) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *source) fill(def *table.Definition, rows ...row) {
	tx := s.begin(def)
	for _, r := range rows {
		tx.insert(r)
	}
	tx.commit()
}

// plain leaves out NULLs.
func plain(def *table.Definition, values table.Row) row {
	r := row{}
	for i, v := range values {
		if v.String() != "" {
			r[def.Columns[i].Name] = v.String()
		}
	}
	return r
}

// mine returns the user's rows from an SCN up to now.
func (s *source) mine(first uint64) (rows []oracle.Row) {
	ctx, last := s.Context(), s.now()
	s.await("the redo to reach the disk", func() bool {
		return !slices.ContainsFunc(must(s.mining.Threads(ctx)), func(t oracle.Thread) bool { return t.Open && t.LastRedoSCN <= last })
	})
	var files []string
	for _, log := range must(s.mining.Logs(ctx, first)) {
		files = append(files, log.Files[0])
	}
	check(s.mining.AddLogs(ctx, files))
	check(s.mining.StartMining(ctx, first, last))
	check(s.mining.Contents(ctx, oracle.Filter{First: first, Last: last, Owners: []string{s.tables.Server.User}}, func(r *oracle.Row) error {
		rows = append(rows, *r)
		return nil
	}))
	check(s.mining.EndMining(ctx))
	return rows
}

type change struct {
	Op            table.Op
	Before, After row
}

// decode reads a table's committed changes from mined rows, as capture does.
func (s *source) decode(createText string, name table.Name, rows []oracle.Row) (changes []change) {
	captures := func(other table.Name) bool { return other == name }
	catalog := ddl.NewCatalog(s.tables.Server.Charset, captures)
	check(catalog.LoadScript(createText))
	def := catalog.Definition(name)
	decoder := must(redo.NewDecoder(catalog, def, redo.Reading{LOBLimit: 1 << 20}))
	buffer := redo.NewBuffer(redo.Options{Captures: captures, Scratch: spill.Space{Dir: s.TempDir(), Memory: 1 << 24}})
	defer buffer.Close()
	for _, r := range rows {
		commit := must(buffer.Add(&redo.Row{
			SCN: r.SCN, XID: redo.XID(r.XID), Operation: redo.Operation(r.Code), Owner: r.Owner, Table: r.Table, RowID: r.RowID,
			Rollback: r.Rollback, Status: r.Status, Info: r.Info, SQL: r.SQL, Address: must(redo.ParseAddress(uint32(r.Thread), r.RSID, r.SSN)),
		}))
		if commit == nil {
			continue
		}
		for _, step := range commit.Steps {
			if step.DDL != "" {
				continue
			}
			check(decoder.Each(step, func(c *redo.Change) error {
				if c.Fault != nil {
					return c.Fault
				}
				changes = append(changes, change{c.Op, plain(def, c.Before), plain(def, c.After)})
				return nil
			}))
		}
	}
	return changes
}

func (s *source) createText(def *table.Definition) string {
	return must(s.tables.CreateText(s.Context(), def.Name))
}

// samples are in ascending order, and as capture prints them.
var samples = map[string][]string{
	"NUMBER": {
		"-99999999999999999999999999999999999999", "-42.5", "-0.01", "0", "0." + strings.Repeat("0", 90) + "123", "0.5", "9", "10", "100",
		"25" + strings.Repeat("0", 99),
	},
	"NUMBER(5,-2)":                      {"-1200", "9999900"},
	"NUMBER(*,0)":                       {"7"},
	"FLOAT(126)":                        {"-1.25", "3.14159265358979323846"},
	"BINARY_FLOAT":                      {"-Inf", "-1.5", "0", "0.1", "Inf", "NaN"},
	"BINARY_DOUBLE":                     {"-Inf", "0", "0.1", "123456789.12345679", "Inf", "NaN"},
	"VARCHAR2(40)":                      {" lead", "007", "NULL", "Z", "a\nb\\", "it's || (a, b) and ';", "仓库"},
	"VARCHAR2(4 CHAR)":                  {"订单编号"},
	"CHAR(4)":                           {"a   ", "abcd"},
	"NVARCHAR2(20)":                     {"Zürich", "a\\b's", "仓😀"},
	"NCHAR(3)":                          {"é  "},
	"RAW(8)":                            {"00", "00FF", "80"},
	"DATE":                              {"-4712-01-01 00:00:00", "0001-01-01 00:00:00", "1500-02-29 12:00:00", "2026-03-08 02:30:00", "9999-12-31 23:59:59"},
	"TIMESTAMP(9)":                      {"2026-03-01 08:00:00", "2026-03-01 08:00:00.000000001", "2026-03-01 08:00:00.12"},
	"CLOB":                              {"it's small", strings.Repeat("long text, ", 900)},
	"NCLOB":                             {"Zürich"},
	"BLOB":                              {"89504E47", strings.Repeat("00FF", 900)},
	"TIMESTAMP(6) WITH TIME ZONE":       {"2026-03-01 08:00:00 +08:00", "2026-02-28 23:00:00.5 -03:30"},
	"TIMESTAMP(6) WITH LOCAL TIME ZONE": {"2026-03-01 00:00:00.25"},
	"INTERVAL YEAR(4) TO MONTH":         {"-1-02", "+0-00", "+9999-11"},
	"INTERVAL DAY(5) TO SECOND(9)":      {"-4 05:12:10.222", "-0 00:00:00.000000001", "+99999 23:59:59.999999999"},
}

func TestAValueReadsTheSameFromSnapshotAndRedo(t *testing.T) {
	onEachSource(t, func(s *source) {
		for declared, values := range samples {
			def := s.create("ID NUMBER PRIMARY KEY, V " + declared)
			s.equal("the type", must(value.ParseType(declared)), def.Columns[1].Type)
			rows, inserts := []row{{"ID": "0"}}, []change{{table.Insert, row{}, row{"ID": "0"}}}
			for i, text := range values {
				r := row{"ID": strconv.Itoa(i + 1), "V": text}
				rows, inserts = append(rows, r), append(inserts, change{table.Insert, row{}, r})
			}
			createText, first := s.createText(def), s.now()
			s.fill(def, rows...)
			s.equal(declared+" in a snapshot", rows, s.byKey(def, s.now(), 100))
			s.equal(declared+" in the redo", inserts, s.decode(createText, def.Name, s.mine(first)))
			if !def.Columns[1].Type.IsLOB() {
				check(s.ddl("ALTER TABLE " + statement.QuoteTable(def.Name) + " ADD (LATER DATE)"))
				s.equal(declared+" in raw redo", inserts, s.decode(createText, def.Name, s.mine(first)))
			}
		}
	})
}

func (s *source) byKey(def *table.Definition, scn uint64, limit int) (rows []row) {
	reader, chunk := &oracle.Reader{Table: def}, oracle.KeyRange{Limit: limit}
	for read := 0; read == len(rows); read += limit {
		check(reader.ByKey(s.Context(), s.tables, scn, chunk, func(r table.Row) error {
			key := oracle.KeyOf(def, r)
			if chunk.After != nil && oracle.CompareKeys(def, chunk.After, key) >= 0 {
				return fmt.Errorf("CompareKeys does not put %v before %v", chunk.After, key)
			}
			rows, chunk.After = append(rows, plain(def, r)), key
			return nil
		}))
	}
	return rows
}

func TestEveryTypeOfKeyChunksAndFindsItsRows(t *testing.T) {
	onEachSource(t, func(s *source) {
		for declared, values := range samples {
			if kind := must(value.ParseType(declared)); kind.IsLOB() || kind.Base == value.TimestampTZ { // Oracle allows no such key.
				continue
			}
			def := s.create("V " + declared + ", N NUMBER, PRIMARY KEY (V, N)")
			var rows []row
			for _, text := range values {
				rows = append(rows, row{"V": text, "N": "2"}, row{"V": text, "N": "10"}, row{"V": text, "N": "11"})
			}
			s.fill(def, rows...)
			scn, reader := s.now(), &oracle.Reader{Table: def}
			s.equal(declared+" in chunks", rows, s.byKey(def, scn, 2))
			for i, want := range rows {
				key, count := oracle.Key{must(value.Parse(def.Columns[0].Type.Kind(), want["V"])), must(value.ParseNumber(want["N"]))}, 0
				s.equal(declared+" by key", want, plain(def, must(reader.RowByKey(s.Context(), s.tables, scn, key))))
				check(reader.ByKey(s.Context(), s.tables, scn, oracle.KeyRange{Through: key, Limit: 100}, func(table.Row) error {
					count++
					return nil
				}))
				s.equal(declared+" up to a key", i+1, count)
			}
		}
	})
}

func TestRowIDRangesHoldEachRowOnce(t *testing.T) {
	onEachSource(t, func(s *source) {
		def := s.create("N NUMBER, FILLER CHAR(500)")
		var rows []row
		var want, got []int
		for n := range 1200 {
			rows, want = append(rows, row{"N": strconv.Itoa(n), "FILLER": "x"}), append(want, n)
		}
		s.fill(def, rows[:600]...)
		ranges := must(s.tables.RowIDRanges(s.Context(), def.Name, 8))
		s.fill(def, rows[600:]...)
		scn, reader := s.now(), &oracle.Reader{Table: def}
		for _, chunk := range ranges {
			check(reader.ByRowID(s.Context(), s.tables, scn, chunk, func(r table.Row) error {
				got = append(got, must(strconv.Atoi(r[0].String())))
				return nil
			}))
		}
		s.equal("rows", want, slices.Sorted(slices.Values(got)))
		s.equal("more than one range", true, len(ranges) > 1)
	})
}

func TestOnlyCommittedWorkIsReadOrMined(t *testing.T) {
	onEachSource(t, func(s *source) {
		def, ctx := s.create("ID NUMBER PRIMARY KEY, NAME VARCHAR2(9)"), s.Context()
		a, b, first := row{"ID": "1", "NAME": "a"}, row{"ID": "1", "NAME": "b"}, s.now()
		s.fill(def, a)
		undone, tx := s.begin(def), s.begin(def)
		undone.insert(row{"ID": "2"})
		tx.update(row{"ID": "1"}, row{"NAME": "b"})
		rollBack := tx.savepoint()
		tx.update(row{"ID": "1"}, row{"NAME": "c"})
		tx.delete(row{"ID": "1"})
		tx.insert(row{"ID": "3"})
		rollBack()
		during, open := s.now(), must(s.tables.Transactions(ctx))
		undone.rollback()
		tx.commit()

		s.equal("rows while the transaction was open", []row{a}, s.byKey(def, during, 9))
		s.equal("rows afterwards", []row{b}, s.byKey(def, s.now(), 9))
		mined := s.mine(first)
		s.equal("changes", []change{{table.Insert, row{}, a}, {table.Update, a, b}}, s.decode(s.createText(def), def.Name, mined))
		update := mined[slices.IndexFunc(mined, func(r oracle.Row) bool { return r.Code == 3 && r.Table == def.Name.Table })]
		s.equal("the open transaction is listed", true, slices.ContainsFunc(open, func(o oracle.Transaction) bool {
			return o.XID == update.XID && o.StartSCN <= update.SCN
		}))
		s.equal("the row at the mined ROWID", a, plain(def, must((&oracle.Reader{Table: def}).RowByID(ctx, s.tables, during, update.RowID))))
		s.equal("the object id is the table's", true, slices.Contains(must(s.tables.Describe(ctx, def.Name)).Objects, update.Object))
		_, clock, err := s.tables.Now(ctx)
		age := value.CivilOf(must(clock, err)).In(time.UTC).Sub(update.Time)
		s.equal("the row's time is the host's wall clock", true, age >= 0 && age < 10*time.Minute)
	})
}

func TestALockHoldsOffDDLAndNotDML(t *testing.T) {
	onEachSource(t, func(s *source) {
		def, before := s.create("ID NUMBER PRIMARY KEY"), uint64(0)
		truncate := "TRUNCATE TABLE " + statement.QuoteTable(def.Name)
		check(s.tables.Lock(s.Context(), []table.Name{def.Name}, func() error {
			s.fill(def, row{"ID": "1"})
			before = s.now()
			s.equal("the error of DDL", 54, oracle.Code(s.ddl(truncate)))
			return nil
		}))
		check(s.ddl(truncate))
		_, err := (&oracle.Reader{Table: def}).RowByKey(s.Context(), s.tables, before, oracle.Key{value.Int(1)})
		s.equal("a read from before the DDL", oracle.Redefined, oracle.Classify(err))
		s.equal("the DDL is mined as typed", true, slices.ContainsFunc(s.mine(before), func(r oracle.Row) bool {
			return r.Code == 5 && r.Table == def.Name.Table && strings.HasPrefix(r.SQL, truncate)
		}))
	})
}

func TestTheDictionaryGivesKeysAndStoredColumns(t *testing.T) {
	onEachSource(t, func(s *source) {
		parent := s.create("ID NUMBER PRIMARY KEY")
		def := s.create(`GONE DATE, "Mixed case" NUMBER NOT NULL, TWICE NUMBER AS ("Mixed case" * 2), P NUMBER, UNIQUE ("Mixed case"), ` +
			"FOREIGN KEY (P) REFERENCES " + statement.QuoteTable(parent.Name) + " (ID) ON DELETE CASCADE")
		check(s.ddl("ALTER TABLE " + statement.QuoteTable(def.Name) + " SET UNUSED COLUMN GONE"))
		described := must(s.tables.Describe(s.Context(), def.Name))
		s.equal("columns", []string{"Mixed case", "P"}, described.Definition().ColumnNames())
		s.equal("key", []int{0}, described.Definition().Key)
		s.equal("the last column's number in raw redo", 3, described.Columns[3].Segment)
		s.equal("logging", oracle.AllLogging, described.Logging)
		key := described.ForeignKeys[0]
		s.equal("foreign key", oracle.ForeignKey{Name: key.Name, Parent: parent.Name, DeleteCascades: true, Columns: []string{"P"}}, key)
	})
}

func TestPreflightHeartbeatAndLookup(t *testing.T) {
	onEachSource(t, func(s *source) {
		beat, ctx := s.create("ID NUMBER PRIMARY KEY, BEAT TIMESTAMP WITH TIME ZONE").Name, s.Context()
		findings := must(s.database.Preflight(ctx, oracle.Needs{Captures: func(name table.Name) bool { return name == beat }, Heartbeat: beat}))
		s.equal("blocking findings", "[]", fmt.Sprint(slices.DeleteFunc(findings, func(f oracle.Finding) bool { return !f.Blocking })))
		check(s.tables.Heartbeat(ctx, beat))
		check(s.tables.Heartbeat(ctx, beat))
		var kinds []value.Kind
		check(s.tables.Pairs(ctx, "SELECT ID, BEAT FROM "+statement.QuoteTable(beat)+";", func(key, result value.Value) error {
			kinds = append(kinds, key.Kind(), result.Kind())
			return nil
		}))
		s.equal("the one row's kinds", []value.Kind{value.KindNumber, value.KindZonedTime}, kinds)
	})
}
