package files_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/redoflow/redoflow/integration/stack"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/stream/streamtest"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/files"
	"github.com/redoflow/redoflow/services/verify"
	"github.com/redoflow/redoflow/services/verify/audit"
)

// workload commits transactions to several tables from 20:00 on, across midnight, and keeps what the files must hold.
type workload struct {
	r      *rig
	random *rand.Rand
	tables []*feeder
	now    table.Instant
	// want holds the records by table and ten-minute window, as the start of a file's name.
	want map[string]string
}

const workloadConf = "ITVL=600\nMAX_BYTES=100\ndate_verify_FILE_name=d_YYYYMMDD.verf\nTABLE_NAME=CRM.*"

func newWorkload(r *rig, seed uint64) *workload {
	w := &workload{r: r, random: rand.New(rand.NewPCG(seed, 0)), now: r.at("20:00"), want: map[string]string{}}
	for _, name := range []string{"A", "B", "C", "D"} {
		w.tables = append(w.tables, r.table(name, "20:00"))
	}
	return w
}

func (w *workload) commit(transactions int) {
	for range transactions {
		w.now += table.Instant(w.random.IntN(10) * 60_000)
		window := w.now.In(time.UTC).Truncate(10 * time.Minute).Format("20060102150405")
		for _, f := range w.tables {
			var events []table.Event
			for i := range w.random.IntN(4) {
				row := []string{strconv.Itoa(int(f.changes) + i), fmt.Sprint("t", w.now)}
				events = append(events, table.Event{Op: table.Insert, After: f.row(row...)})
				w.want[f.def.Name.Table+"_"+window] += "I|" + row[0] + "|" + row[1] + "|\n"
			}
			f.write(w.now, events...)
			f.send(stream.Watermark{Cut: w.now})
		}
	}
}

// end ends the source, and returns the name of the last summary.
func (w *workload) end() string {
	for _, f := range w.tables {
		f.send(stream.Watermark{Cut: w.now, Final: true})
	}
	return "d_" + w.now.In(time.UTC).Format("20060102") + ".verf"
}

func (w *workload) judge(dir string) {
	w.r.Helper()
	got, data := map[string]string{}, read(dir, "*.dat")
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if data[name] != "" {
			got[name[:len("A_YYYYMMDDHHMISS")]] += data[name]
		}
	}
	if diff := cmp.Diff(w.want, got); diff != "" {
		w.r.Errorf("records by window (-want +got):\n%s", diff)
	}
	if report := must(audit.Folder(w.r.Context(), dir, nil)); len(report.Problems)+len(report.Notes) > 0 {
		w.r.Errorf("audit: %+v", report)
	}
}

func TestBacklogGivesTheSameBytesAsALiveRun(t *testing.T) {
	t.Parallel()
	live, backlog := newRig(t, workloadConf), newRig(t, workloadConf)
	live.start()
	for _, r := range []*rig{live, backlog} {
		w := newWorkload(r, 1)
		w.commit(80)
		last := w.end()
		if r == backlog {
			r.start()
		}
		r.await(last)
		w.judge(r.out)
	}
	backlog.want("*", read(live.out, "*"))
	live.wantRedelivered()
}

func onRealKafka(t *testing.T) []string {
	return []string{"name: " + stack.Name(t), fmt.Sprintf("kafka: {brokers: [%q]}", stack.Kafka(t)[0]), fmt.Sprintf("registry: {url: %q}", stack.Registry(t))}
}

func TestReplicasCutEveryTableAtTheSameTransactions(t *testing.T) {
	t.Parallel()
	r := newRig(t, strings.Replace(workloadConf, "d_", "d_$tablename_", 1), onRealKafka(t)...)
	w := newWorkload(r, 2)
	r.start()
	second := streamtest.Open(t, r.s)
	r.startOn(second)
	r.eventually("both replicas to have work", func() bool {
		works := func(p *stream.Pipeline, stage stream.Stage) bool {
			return slices.ContainsFunc(p.Local(), func(s stream.Status) bool { return s.Stage == stage })
		}
		return works(r.p, stream.Files) && works(second, stream.Files) && works(r.p, stream.Verify) && works(second, stream.Verify)
	})
	w.commit(40)
	r.services[0]()
	r.services[3]()
	w.commit(30)
	last := w.end()
	for _, f := range w.tables {
		r.await(strings.Replace(last, "d_", "d_"+f.def.Name.Table+"_", 1))
	}
	w.judge(r.out)
}

// poller takes each pair away as soon as its verify file appears, as an ETL tool does.
func (r *rig) poller() (archive string, stop func()) {
	archive = r.TempDir()
	take := func(name string) {
		if err := os.Link(filepath.Join(r.out, name), filepath.Join(archive, name)); err != nil {
			r.Errorf("%s is missing, or came twice: %v", name, err)
		}
		_ = os.Remove(filepath.Join(r.out, name))
	}
	numbers := map[string]int{}
	sweep := func() {
		lines := read(r.out, "*.verf")
		for _, name := range slices.Sorted(maps.Keys(lines)) {
			if strings.HasPrefix(name, "d_") {
				take(name)
				continue
			}
			// A listing that is taken during a run of renames may miss an earlier file. The next one has it.
			tableDay, number := name[:len("A_YYYYMMDD")], must(strconv.Atoi(name[len("A_YYYYMMDDHHMISS_"):][:4]))
			if number > numbers[tableDay]+1 {
				if len(must(filepath.Glob(fmt.Sprintf("%s/%s*_%04d.verf", r.out, tableDay, numbers[tableDay]+1)))) == 0 {
					r.Errorf("%s came after a gap", name)
				}
				continue
			}
			numbers[tableDay] = number
			columns := strings.Fields(lines[name])
			data, _ := os.ReadFile(filepath.Join(r.out, columns[0]))
			if got := fmt.Sprint(len(data), strings.Count(string(data), "\n")); got != columns[1]+" "+columns[2] {
				r.Errorf("%s has bytes and records %s, but %s says %q", columns[0], got, name, lines[name])
			}
			take(columns[0])
			take(name)
		}
	}
	done := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for !r.Failed() {
			select {
			case <-done:
				sweep()
				return
			case <-time.After(time.Millisecond):
				sweep()
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); polling.Wait() })
	r.Cleanup(stop)
	return archive, stop
}

const childVariable = "REDOFLOW_TEST_FILES_CHILD"

// TestChild is the process that TestPollerSeesEachFileOnce kills. It joins no consumer group,
// so that it starts at once and takes its tables from any owner, as a replica that wakes from a freeze would.
func TestChild(t *testing.T) {
	path := os.Getenv(childVariable)
	if path == "" {
		return
	}
	s := must(settings.Load(path))
	s.Kafka.Embedded = true
	p, log := streamtest.Open(t, s), slog.New(slog.DiscardHandler)
	streamtest.Run(t, build(files.Module, s, p, log, prometheus.NewRegistry()))
	streamtest.Run(t, build(verify.Module, s, p, log, prometheus.NewRegistry()))
	_, _ = os.Stdin.Read(make([]byte, 1)) // It ends with its parent.
}

func TestPollerSeesEachFileOnceWhateverIsKilledWhen(t *testing.T) {
	t.Parallel()
	r := newRig(t, workloadConf, onRealKafka(t)...)
	path := filepath.Join(filepath.Dir(r.out), "redoflow.yaml")
	spawn := func() (kill func()) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
		child.Env, child.Stderr = append(os.Environ(), childVariable+"="+path), t.Output()
		must(child.StdinPipe())
		check(child.Start())
		return func() { _, _ = child.Process.Kill(), child.Wait() }
	}
	seed := uint64(time.Now().UnixNano())
	t.Log("seed", seed)
	w := newWorkload(r, seed)
	check(r.p.SealOut(t.Context()))
	archive, stopPolling := r.poller()
	rounds, _ := strconv.Atoi(os.Getenv("REDOFLOW_TEST_ROUNDS"))
	for round := range max(rounds, 20) {
		w.commit(5)
		before := read(r.out, "*.TMP")
		kills := []func(){spawn()}
		if round%3 == 0 {
			kills = append(kills, spawn())
		}
		for deadline := time.Now().Add(2 * time.Second); maps.Equal(before, read(r.out, "*.TMP")) && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		for _, kill := range kills {
			time.Sleep(time.Duration(w.random.IntN(60_000)) * time.Microsecond)
			kill()
		}
	}
	last := w.end()
	kill := spawn()
	r.eventually(last, func() bool { return len(read(archive, last)) == 1 || t.Failed() })
	kill()
	stopPolling()
	w.judge(archive)
	r.want("*", map[string]string{})
}
