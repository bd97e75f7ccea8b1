package bench_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redoflow/redoflow/integration/rig"
	"github.com/redoflow/redoflow/services/capture/redo"
)

// logMinerBest is the best rate that has been published for LogMiner, in rows a second.
const logMinerBest = 50_000

func BenchmarkPipeline(b *testing.B) {
	usual := sized(20_000, 100_000)
	for _, changes := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprintf("changes=%d", changes), func(b *testing.B) {
			rate := runDump(b, changes, 100)
			if changes > usual {
				comparisons = append(comparisons, comparison{"pipeline", "Whole pipeline, changes a CPU-second", "LogMiner's best, rows/s", rate, logMinerBest, false})
			}
		})
	}
	for _, changes := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprintf("transaction=%d", changes), func(b *testing.B) { runDump(b, changes, changes) })
	}
}

// runDump takes a dump of 8 tables through all five services, and returns the changes for each second of their CPU time.
func runDump(b *testing.B, changes, transaction int) float64 {
	site := newSite(b)
	tables := newWorkloads(site.Owner, 8)
	writeDump(site, tables, changes, transaction)
	writeRules(site, tables)
	site.Write("ETL_INTF.CONF", "OUT_DIR=out\nTABLE_NAME="+site.Owner+".*\n")
	site.Write("redoflow.yaml", serverSettings(site)+"source: {dump: dump}\nrules: rule.conf\nfiles: {config: ETL_INTF.CONF}\n")

	start := time.Now()
	cpu, peak := startChild(site, site.Program, "run", "-c", "redoflow.yaml").finish()
	elapsed := time.Since(start)

	for _, w := range tables {
		w.verify(site, site.Owner)
		if wrong := site.Query(fmt.Sprintf("SELECT ID FROM %s WHERE NOT (TOTAL <=> AMOUNT * QUANTITY AND LABEL <=> CONCAT(STATE, '/', SUBSTR(CODE, 5))) LIMIT 1", w.name)); len(wrong) > 0 {
			b.Fatalf("the rules gave row %s of %s wrong values", wrong[0], w.name)
		}
	}
	records := 0
	for _, content := range site.Files("out/*.dat") {
		records += strings.Count(content, "\n")
	}
	if records != changes {
		b.Fatalf("the files hold %d records, want %d", records, changes)
	}
	b.ReportMetric(elapsed.Seconds(), "s")
	b.ReportMetric(cpu, "CPU-s")
	b.ReportMetric(float64(changes)/cpu, "changes/CPU-s")
	b.ReportMetric(peak, "peak-MB")
	return float64(changes) / cpu
}

// writeRules gives every table two computed columns, and a filter that is tested on each row and leaves none out.
func writeRules(site *rig.Site, tables []*workload) {
	active, sections := "[RULES]\n", ""
	for _, w := range tables {
		active += "RULES=" + w.name.Table + "\n"
		sections += fmt.Sprintf(`[%s]
DS_OWNER=%s
DS_TNAME=%[1]s
COL_MAP_1=:TOTAL(NUMBER(16,2))[AMOUNT*QUANTITY]
COL_MAP_2=:LABEL(VARCHAR2(40))[STATE||'/'||SUBSTR(CODE,5)]
ROW_FILTER_1=AMOUNT<0 OR STATE='TST'
`, w.name.Table, w.name.Owner)
	}
	site.Write("rule.conf", active+sections)
}

// writeDump spreads each transaction's changes over the tables.
func writeDump(site *rig.Site, tables []*workload, changes, transaction int) {
	var schema strings.Builder
	for _, w := range tables {
		schema.WriteString(w.createTable() + ";\n")
	}
	site.Write("dump/schema.sql", schema.String())
	file, err := os.Create(filepath.Join(site.Dir, "dump", "redo.csv"))
	site.Check(err)
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "SCN,TIMESTAMP,XID,OPERATION_CODE,SEG_OWNER,TABLE_NAME,ROW_ID,ROLLBACK,CSF,SQL_REDO")
	for i := range changes {
		w := tables[i%len(tables)]
		c, start := w.next(), fmt.Sprintf("%d,%s,0A001B00%08X", 1000+i, epoch.Add(time.Duration(i/10_000)*time.Second).Format(time.DateTime), i/transaction)
		fmt.Fprintf(out, "%s,%d,%s,%s,%s,0,0,\"%s\"\n", start, operationCodes[c.op], w.name.Owner, w.name.Table, c.rowID(), strings.ReplaceAll(c.sqlRedo(w.name), `"`, `""`))
		if (i+1)%transaction == 0 {
			fmt.Fprintf(out, "%s,%d,,,AAAAAAAAAAAAAAAAAA,0,0,commit;\n", start, redo.Committed)
		}
	}
	site.Check(out.Flush())
	site.Check(file.Close())
}
