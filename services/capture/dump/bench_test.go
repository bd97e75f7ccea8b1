package dump_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/services/capture/dump"
)

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// BenchmarkDecodeOneHugeTransaction undoes the last tenth of its rows, long after they were spilled. It needs 2 GB of
// disk. peak-MB is all that the Go runtime ever took from the system, so run it alone.
func BenchmarkDecodeOneHugeTransaction(b *testing.B) {
	for _, rows := range []int{500_000, 5_000_000} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) { decodeOneTransaction(b, rows, rows/10) })
	}
}

func decodeOneTransaction(b *testing.B, rows, undone int) {
	dir := folder(b, "schema.sql", schema)
	file, err := os.Create(filepath.Join(dir, "redo.csv"))
	must(b, err)
	out := bufio.NewWriter(file)
	fmt.Fprint(out, header)
	const start = "5,2026-03-01 08:00:00,0A001B00C3040000,"
	for i := range rows {
		fmt.Fprintf(out, start+`3,A,T,AAAR3sAAEA%08d,0,0,"update ""A"".""T"" set ""V"" = 'after' where ""ID"" = '%[1]d' and ""V"" = 'before';"`+"\n", i)
	}
	for i := range undone {
		fmt.Fprintf(out, start+`3,A,T,AAAR3sAAEA%08d,1,0,"update ""A"".""T"" set ""V"" = 'before';"`+"\n", rows-1-i)
	}
	fmt.Fprint(out, commitRow)
	must(b, out.Flush())
	must(b, file.Close())
	for b.Loop() {
		opened, err := dump.Open(settingsOf(dir), streamtest.Logger(b))
		must(b, err)
		var lines lineCounter
		must(b, opened.WriteChanges(b.Context(), &lines))
		same(b, lineCounter(rows-undone), lines)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}
