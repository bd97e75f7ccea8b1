package files_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/services/files"
	"github.com/redoflow/redoflow/services/verify"
)

// limit lowers a limit of the whole process, so its test must not be parallel.
func limit(t *testing.T, resource int, most uint64) (lift func()) {
	var old syscall.Rlimit
	check(syscall.Getrlimit(resource, &old))
	check(syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: old.Max}))
	lift = func() { check(syscall.Setrlimit(resource, &old)) }
	t.Cleanup(lift)
	return lift
}

// A limit on the size of files stands in for a full disk: a write stores part of its data, and then fails.
func TestFullDiskWaitsAndRecovers(t *testing.T) {
	r := newRig(t, short+"TABLE_NAME=CRM.A")
	a, long := r.table("A", "08:00"), strings.Repeat("x", 3<<20)
	a.insert("08:10", "1", long)
	a.end("08:30")
	lift := limit(t, syscall.RLIMIT_FSIZE, 2<<20)
	r.start()
	r.awaitStatus(stream.Files, a, stream.Waiting, "cannot write to "+r.out)
	r.want("*.dat", map[string]string{})
	lift()
	r.finish("08:30", a)
	if all := read(r.out, "*"); len(all) != 3 || all["A_0800_1.dat"] != "I|1|"+long+"|\n" {
		t.Errorf("the drop has %d files, and %d bytes of data", len(all), len(all["A_0800_1.dat"]))
	}
}

func TestMissingFolderWaitsAndRecovers(t *testing.T) {
	t.Parallel()
	r := newRig(t, short+"TABLE_NAME=CRM.A")
	a := r.table("A", "08:00")
	a.insert("09:10", "1", "a")
	r.start()
	r.await("A_0800_1.verf")
	r.eventually("the open file", func() bool { return len(read(r.out, "A_0900*.TMP")) == 1 })
	check(os.Rename(r.out, r.out+".away"))
	a.insert("09:20", "2", "b")
	a.end("09:30")
	r.awaitStatus(stream.Files, a, stream.Waiting, "is missing")
	check(os.Rename(r.out+".away", r.out))
	r.finish("09:30", a)
	r.want("*.dat", map[string]string{"A_0800_1.dat": "", "A_0900_2.dat": "I|1|a|\nI|2|b|\n"})
	r.want("*.TMP", map[string]string{})
}

func TestThousandTablesNeedFewHandlesAndLittleMemory(t *testing.T) {
	const tables = 1000
	r := newRig(t, short+"TABLE_NAME=CRM.*")
	feeders := make([]*feeder, tables)
	each := func(do func(i int)) {
		var group errgroup.Group
		group.SetLimit(32)
		for i := range tables {
			group.Go(func() error { do(i); return nil })
		}
		check(group.Wait())
	}
	each(func(i int) {
		feeders[i] = r.table(fmt.Sprintf("T%04d", i), "08:00")
		feeders[i].insert("08:10", "1", "a")
	})
	inUse := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc + stats.StackInuse
	}
	before := inUse()
	limit(t, syscall.RLIMIT_NOFILE, uint64(len(must(os.ReadDir("/proc/self/fd"))))+300)
	check(r.p.SealOut(t.Context()))
	var complaints strings.Builder
	log := slog.New(slog.NewTextHandler(&complaints, nil))
	r.services = append(r.services, streamtest.Run(t, build(files.Module, r.s, r.p, log, prometheus.NewRegistry())), streamtest.Run(t, build(verify.Module, r.s, r.p, log, nil)))
	r.eventually("an open file for each table", func() bool { return len(must(filepath.Glob(r.out+"/*.TMP"))) == tables })
	// This counts the embedded broker's share too.
	if each := (int64(inUse()) - int64(before)) / tables; each > 150<<10 {
		t.Errorf("a table with an open window takes %d bytes", each)
	} else {
		t.Logf("%d bytes a table", each)
	}
	each(func(i int) { feeders[i].end("08:30") })
	r.await("d_20260301.sum")
	r.stop()
	if lines := strings.Count(read(r.out, "*.sum")["d_20260301.sum"], " 1\n"); lines != tables || complaints.Len() > 0 {
		t.Errorf("the summary has %d files of one record; logged: %.500s", lines, complaints.String())
	}
}
