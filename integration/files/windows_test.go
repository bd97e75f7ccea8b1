package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/files"
	"github.com/redoflow/redoflow/services/verify"
)

func TestIdleTableGetsEmptyFilesAsWatermarksPass(t *testing.T) {
	t.Parallel()
	r := newRig(t, "TABLE_NAME=CRM.A")
	a := r.table("A", "22:30")
	r.start()
	a.mark("22:59:59")
	r.awaitStatus(stream.Verify, a, stream.Flowing, "")
	r.want("*", map[string]string{})
	a.mark("23:00")
	r.await("A_20260301220000_0001.verf")
	a.mark("03-02 01:00")
	r.await("A_20260302000000_0001.verf", "d_A_20260301.verf")
	line := "%-40s0                   0                   %s\n"
	r.want("*", map[string]string{
		"A_20260301220000_0001.dat": "", "A_20260301220000_0001.verf": fmt.Sprintf(line, "A_20260301220000_0001.dat", "20260301230000"),
		"A_20260301230000_0002.dat": "", "A_20260301230000_0002.verf": fmt.Sprintf(line, "A_20260301230000_0002.dat", "20260302000000"),
		"A_20260302000000_0001.dat": "", "A_20260302000000_0001.verf": fmt.Sprintf(line, "A_20260302000000_0001.dat", "20260302010000"),
		"d_A_20260301.verf": summary("A_20260301220000_0001.dat", 0, "A_20260301230000_0002.dat", 0),
	})
}

func TestWithoutEmptyFilesNumbersHaveNoGapsAndEveryDayHasASummary(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"EMPTY_FILES=no\nITVL=1\nTABLE_NAME=CRM.A")
	a := r.table("A", "08:00")
	a.insert("08:10", "1", "a")
	a.insert("20:00", "2", "b")
	a.insert("03-03 00:00", "3", "c")
	r.start()
	r.finish("03-03 05:00", a)
	r.want("*.dat", map[string]string{"A_0810_1.dat": "I|1|a|\n", "A_2000_2.dat": "I|2|b|\n", "A_0000_1.dat": "I|3|c|\n"})
	r.want("*.sum", map[string]string{
		"d_20260301.sum": summary("A_0810_1.dat", 1, "A_2000_2.dat", 1), "d_20260302.sum": "", "d_20260303.sum": summary("A_0000_1.dat", 1),
	})
}

func TestDayWithAnExtraHour(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.A", "timezone: Europe/Berlin")
	a := r.table("A", "10-25 00:00")
	a.write(r.at("10-25 00:00")+table.Instant((3*time.Hour).Milliseconds()), table.Event{Op: table.Insert, After: a.row("1", "a")})
	r.start()
	r.finish("10-25 23:30", a)
	r.want("A_0200*.dat", map[string]string{"A_0200_3.dat": "", "A_0200_4.dat": "I|1|a|\n"})
	if lines := strings.Count(read(r.out, "*.sum")["d_20261025.sum"], "\n"); lines != 25 {
		t.Errorf("the summary has %d lines, want 25", lines)
	}
}

func TestSplitFallsBetweenRecordsAlsoAcrossARestart(t *testing.T) {
	t.Parallel()
	const conf = short + "MAX_BYTES=16\nTABLE_NAME=CRM.A"
	r := newRig(t, conf)
	a := r.table("A", "08:00", keyless)
	a.insert("08:01", "1", "a")
	a.write(r.at("08:02"), table.Event{Op: table.Update, Before: a.row("1", "a"), After: a.row("1", "b")})
	r.start()
	r.await("A_0800_1.verf")
	r.restart(conf)
	a.insert("08:03", "2", "longer than the limit")
	r.finish("09:00", a)
	r.want("*.dat", map[string]string{
		"A_0800_1.dat": "I|1|a|\nD|1|a|\n", "A_0800_2.dat": "I|1|b|\n", "A_0800_3.dat": "I|2|longer than the limit|\n", "A_0900_4.dat": "",
	})
	r.wantRedelivered()
}

func TestRestartWithAnotherInterval(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"ITVL=600\nTABLE_NAME=CRM.A")
	a := r.table("A", "08:00")
	a.insert("08:15", "1", "a")
	r.start()
	r.await("A_0800_1.verf")
	r.restart(short + "ITVL=3600\nTABLE_NAME=CRM.A")
	a.insert("08:45", "2", "b")
	a.insert("09:40", "3", "c")
	r.await("A_0810_2.verf")
	r.restart(short + "ITVL=1800\nTABLE_NAME=CRM.A")
	r.finish("09:50", a)
	r.want("*.dat", map[string]string{"A_0800_1.dat": "", "A_0810_2.dat": "I|1|a|\nI|2|b|\n", "A_0900_3.dat": "", "A_0930_4.dat": "I|3|c|\n"})
}

func TestRestartWithAnotherTableList(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.A\nTABLE_NAME=CRM.B")
	a, b, c := r.table("A", "08:00"), r.table("B", "08:00"), r.table("C", "08:00")
	for _, f := range []*feeder{a, b, c} {
		f.insert("08:30", "1", "x")
		f.mark("09:00")
	}
	r.start(files.Module)
	r.awaitStatus(stream.Files, b, stream.Flowing, "")
	r.await("A_0800_1.dat", "B_0800_1.dat")
	r.restart(short + "TABLE_NAME=CRM.A\nTABLE_NAME=CRM.C")
	r.finish("09:30", a, c)
	r.await("B_0800_1.verf")
	r.want("*.sum", map[string]string{"d_20260301.sum": summary("A_0800_1.dat", 1, "B_0800_1.dat", 1, "C_0800_1.dat", 1, "A_0900_2.dat", 0, "C_0900_2.dat", 0)})
}

func TestRestartWithAnotherSummaryNameSummarisesNoDayTwice(t *testing.T) {
	t.Parallel()
	const conf = "ITVL=43200\nTABLE_NAME=CRM.A\n"
	r := newRig(t, conf)
	a := r.table("A", "13:00")
	a.mark("03-02 13:00")
	r.start()
	r.await("d_A_20260301.verf", "A_20260302000000_0001.verf")
	r.restart(conf + "date_verify_FILE_name=new_YYYYMMDD.sum")
	r.finish("03-02 14:00", a)
	r.want("*.sum", map[string]string{"new_20260302.sum": summary("A_20260302000000_0001.dat", 0, "A_20260302120000_0002.dat", 0)})
}

func TestTableAnnouncedLaterJoinsTheSummary(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.*")
	a := r.table("A", "22:00")
	r.start()
	a.mark("23:00")
	r.await("A_2200_1.verf")
	b := r.table("B", "23:10")
	r.finish("23:30", a, b)
	r.want("*.sum", map[string]string{"d_20260301.sum": summary("A_2200_1.dat", 0, "A_2300_2.dat", 0, "B_2300_1.dat", 0)})
}

func TestSummaryWaitsForATableThatOnlyCaptureHasAnnounced(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.*")
	a := r.table("A", "23:00")
	r.start()
	streamtest.Writer(t, r.p, stream.Raw, table.Name{Owner: "CRM", Table: "B"})
	a.mark("03-02 01:00")
	r.await("A_0000_1.verf")
	b := r.table("B", "23:10")
	check(r.p.SealOut(t.Context()))
	r.finish("03-02 01:10", a, b)
	r.want("d_20260301.sum", map[string]string{"d_20260301.sum": summary("A_2300_1.dat", 0, "B_2300_1.dat", 0)})
}

func TestSharedSummaryGoesOnWithoutARetiredTable(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"ITVL=86400\nTABLE_NAME=CRM.*")
	r.s.Source.Dump, r.s.Kafka.Embedded = "", false
	a, b := r.table("A", "22:00"), r.table("B", "22:00")
	b.insert("22:10", "1", "b")
	b.send(stream.Watermark{Cut: r.at("22:20"), Final: true, Retired: true})
	r.start()
	a.mark("03-02 00:10")
	r.await("d_20260301.sum")
	r.want("*.sum", map[string]string{"d_20260301.sum": summary("A_0000_1.dat", 0, "B_0000_1.dat", 1)})
}

func TestSharedSummaryWaitsForAStoppedTableUntilTheDayIsClosed(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"ON_TRUNCATE=stop\nTABLE_NAME=CRM.*")
	a, b := r.table("A", "22:00"), r.table("B", "22:00")
	b.insert("22:10", "1", "b")
	b.write(r.at("23:10"), table.Event{Op: table.Truncate})
	r.start()
	r.awaitStatus(stream.Files, b, stream.Stopped, "ON_TRUNCATE is stop")
	day, without := r.at("00:00").In(time.UTC), []table.Name{b.def.Name}
	wantError(t, verify.CloseDay(t.Context(), r.s, r.p, day, without), "no table has reached the end of 2026-03-01")
	wantError(t, verify.CloseDay(t.Context(), r.s, r.p, day, []table.Name{{Owner: "HR", Table: "B"}}), "not a table with interface files")

	a.mark("03-02 00:00")
	r.awaitStatus(stream.Verify, a, stream.Flowing, "the summary of 20260301 waits for CRM.B")
	r.await("B_2200_1.verf")
	r.want("*.sum", map[string]string{})
	check(verify.CloseDay(t.Context(), r.s, r.p, day, without))
	r.await("d_20260301.sum")
	r.want("*.sum", map[string]string{"d_20260301.sum": summary("A_2200_1.dat", 0, "B_2200_1.dat", 1, "A_2300_2.dat", 0)})

	r.restart(short + "TABLE_NAME=CRM.*")
	r.finish("03-02 00:10", a, b)
	r.want("B_2300*.dat", map[string]string{"B_2300_2.dat": "T|||\n"})
	r.want("d_20260302.sum", map[string]string{"d_20260302.sum": summary("A_0000_1.dat", 0, "B_0000_1.dat", 0)})
}

func TestOnePassOverALiveSourceLeavesWindowAndDayOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.A")
	r.s.Source.Dump, r.s.Kafka.Embedded = "", false
	a := r.table("A", "08:00")
	a.insert("08:10", "1", "a")
	r.start()
	r.finish("08:20", a)
	r.want("*.dat", map[string]string{"A_0800_1.dat": "I|1|a|\n"})
	a.insert("08:30", "2", "b")
	a.end("09:20")
	r.await("A_0800_2.verf")
	r.awaitStatus(stream.Verify, a, stream.Finished, "")
	r.want("*.dat", map[string]string{"A_0800_1.dat": "I|1|a|\n", "A_0800_2.dat": "I|2|b|\n"})
	r.want("*.sum", map[string]string{})
}

func TestOverdueGaugeRisesUntilTheFileIsDelivered(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ITVL=86400\nTABLE_NAME=CRM.A")
	def := &table.Definition{Name: table.Name{Owner: "CRM", Table: "A"}, Columns: []table.Column{column(1, "ID", "NUMBER")}}
	a := &feeder{r: r, def: def, w: must(r.p.OpenOutWriter(t.Context(), def.Name, stream.Origin{Source: "test"}))}
	a.send(stream.Watermark{Cut: table.InstantOf(time.Now().Add(-72 * time.Hour))})
	r.start()
	overdue := func() float64 {
		for _, family := range must(r.metrics.Gather()) {
			if metric := family.GetMetric()[0]; family.GetName() == "redoflow_files_overdue_seconds" && metric.GetLabel()[0].GetValue() == "CRM.A" {
				return metric.GetGauge().GetValue()
			}
		}
		return -1
	}
	r.eventually("two to three days overdue", func() bool { return overdue() >= 48*3600 && overdue() < 73*3600 })
	a.send(stream.Watermark{Cut: table.InstantOf(time.Now().Add(time.Hour))})
	r.eventually("nothing overdue", func() bool { return overdue() == 0 })
}

func TestSecondRunOfADumpChangesNothingAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(name string) (*rig, *feeder) {
		r := rigIn(t, dir, short+"verify_fields=name,bytes,records,created,md5\nTABLE_NAME=CRM.A")
		a := r.table("A", "08:00")
		a.insert("09:10", "1", name)
		a.end("09:30")
		r.start()
		return r, a
	}
	times := func() (all string) {
		for _, entry := range must(os.ReadDir(filepath.Join(dir, "out"))) {
			all += fmt.Sprintln(entry.Name(), must(entry.Info()).ModTime())
		}
		return all
	}
	var first string
	var folder time.Time
	for range 2 {
		r, a := run("a")
		r.finish("09:30", a)
		r.stop()
		if first == "" {
			first, folder = times(), must(os.Stat(r.out)).ModTime()
		} else if !must(os.Stat(r.out)).ModTime().Equal(folder) {
			t.Error("the second run wrote to the folder")
		}
	}
	r, a := run("b")
	r.awaitStatus(stream.Files, a, stream.Waiting, "A_0900_2.dat is another file")
	r.stop()
	if now := times(); now != first || strings.Count(now, "\n") != 5 {
		t.Errorf("the folder held\n%s\nand now holds\n%s", first, now)
	}
}

func TestEqualFilesUnderOneNameAreEachDelivered(t *testing.T) {
	t.Parallel()
	r := newRig(t, "data_FILE_name=a.dat\nverify_FILE_name=a.verf\nTABLE_NAME=CRM.A")
	a := r.table("A", "08:00", keyless)
	for _, at := range []string{"08:10", "09:10", "10:10"} {
		a.insert(at, "1", "same")
	}
	a.end("10:30")
	r.start()
	r.awaitStatus(stream.Files, a, stream.Waiting, "a.dat is another file")
	for _, end := range []string{"090000", "100000", "110000"} {
		r.await("a.verf")
		r.want("a.verf", map[string]string{"a.verf": fmt.Sprintf("%-40s%-20d%-20d20260301%s\n", "a.dat", 10, 1, end)})
		check(os.Remove(filepath.Join(r.out, "a.verf")))
		check(os.Remove(filepath.Join(r.out, "a.dat")))
	}
	r.finish("10:30", a)
}
