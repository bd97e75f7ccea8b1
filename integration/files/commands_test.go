package files_test

import (
	"database/sql"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/redoflow/redoflow/integration/stack"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/files"
	"github.com/redoflow/redoflow/services/mirror"
	"github.com/redoflow/redoflow/services/verify"
)

func (r *rig) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.Context(), stack.Binary(r.T), args...)
	command.Dir = filepath.Dir(r.out)
	return command
}

// run runs the program beside the rig's settings, and checks its exit status and a part of its output.
func (r *rig) run(status int, text string, args ...string) {
	r.Helper()
	command := r.command(args...)
	if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		r.Errorf("%v exited with %d, want %d and %q:\n%s", args, command.ProcessState.ExitCode(), status, text, output)
	}
}

// mirroredRig has the table A of a new owner, and a mirror.
func mirroredRig(t *testing.T, conf string, yaml ...string) (*rig, *feeder) {
	dsn, owner := stack.MySQL(t), strings.ToUpper(stack.Name(t))
	db := must(sql.Open("mysql", dsn))
	t.Cleanup(func() {
		must(db.Exec("DROP DATABASE IF EXISTS " + owner))
		must(db.Exec("DROP DATABASE IF EXISTS " + owner + "_state"))
		check(db.Close())
	})
	yaml = append(yaml, fmt.Sprintf("mirror: {dsn: %q, state_database: %s_state}", dsn, owner))
	r := newRig(t, conf+"TABLE_NAME="+owner+".A", append(onRealKafka(t), yaml...)...)
	return r, r.table("A", "08:00", func(def *table.Definition) { def.Name.Owner = owner })
}

func TestExportRefusesAWindowThatTheNextPassMayAddTo(t *testing.T) {
	t.Parallel()
	r, a := mirroredRig(t, short+"ITVL=86400\n", `source: {oracle: {url: "oracle://unused"}, tables: ["CRM.*"]}`)
	soon := table.InstantOf(time.Now().Add(time.Hour))
	a.write(soon, table.Event{Op: table.Insert, After: a.row("1", "a")})
	a.send(stream.Watermark{Cut: soon, Final: true})
	r.start(mirror.Module)
	r.awaitStatus(stream.Mirror, a, stream.Finished, "")
	r.run(1, "the next pass may still add to the window", "export", a.def.Name.Quoted())
}

func TestExportAndLaterWindowsGiveTheTable(t *testing.T) {
	t.Parallel()
	r, a := mirroredRig(t, short+"MAX_BYTES=20\n")
	owner := a.def.Name.Owner
	a.insert("08:10", "1", "a|b")
	a.insert("08:20", "2", "gone")
	a.alter(addCity)
	a.mark("08:30")
	r.start(files.Module, verify.Module, mirror.Module)
	r.eventually("the mirror", func() bool {
		return slices.ContainsFunc(r.p.Local(), func(s stream.Status) bool { return s.Stage == stream.Mirror && s.Progress.Cut >= r.at("08:20") })
	})
	r.run(2, "the next is 2026-03-01 10:00:00", "export", owner+".A", "--at", "2026-03-01 09:30")
	r.run(1, "is OUT_DIR", "export", owner+".A", "--out", "out")

	a.mark("09:00")
	r.await("A_0800_1.verf")
	a.insert("09:10", "3", "c", "Porto")
	r.eventually("the mirror", func() bool {
		return slices.ContainsFunc(r.p.Local(), func(s stream.Status) bool { return s.Stage == stream.Mirror && s.Progress.Cut >= r.at("09:10") })
	})
	r.run(1, "cannot go back", "export", owner+".A", "--at", "2026-03-01 09:00")

	// The source goes on past the window's end while the export waits for it.
	export, output := r.command("export", owner+".A"), new(syncedText)
	export.Stdout, export.Stderr = output, output
	check(export.Start())
	a.write(r.at("09:10"), table.Event{Op: table.Delete, Before: a.row("2", "gone", "old")})
	a.mark("09:20")
	r.eventually("the export to wait", func() bool { return strings.Contains(output.String(), "to reach 2026-03-01 10:00:00") })
	a.insert("09:59:59", "4", "last", "")
	a.write(r.at("10:00"), table.Event{Op: table.Update, Before: a.row("3", "c", "Porto"), After: a.row("3", "later", "Porto")})
	r.finish("10:30", a)
	if err := export.Wait(); err != nil || !strings.Contains(output.String(), "as of 2026-03-01 10:00:00") {
		t.Fatalf("%v: %s", err, output)
	}
	full := filepath.Join(filepath.Dir(r.out), "export")
	if diff := cmp.Diff(map[string]string{"A_1000_1.dat": "I|1|a\\|b|\nI|3|c|\n", "A_1000_2.dat": "I|4|last|\n"}, read(full, "*.dat")); diff != "" {
		t.Errorf("the export (-want +got):\n%s", diff)
	}
	if later := slices.Collect(maps.Values(read(r.out, "A_1000*.dat"))); !slices.Equal(later, []string{"U|3|later|\n"}) {
		t.Errorf("the next window holds %q", later)
	}
	r.run(0, "data files: 2, records: 3", "audit", "export")
}

func TestOperatorClosesADayAndRedeliversAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ON_TRUNCATE=stop\ndate_verify_FILE_name=d_YYYYMMDD.verf\nTABLE_NAME=CRM.*", onRealKafka(t)...)
	a, b := r.table("A", "22:00"), r.table("B", "22:00")
	a.insert("23:10", "1", "a")
	a.mark("03-02 00:00")
	b.write(r.at("22:10"), table.Event{Op: table.Truncate})
	r.start()
	r.await("A_20260301230000_0002.verf")
	r.run(2, "is not a date", "close-day", "1/3/2026", "--without", "CRM.B")
	r.run(0, "no longer wait for CRM.B", "close-day", "2026-03-01", "--without", "crm.b")
	r.await("d_20260301.verf")
	r.run(0, "summaries: 1, problems: 0", "audit", "out", "-c", "redoflow.yaml")

	r.run(2, "--from needs a time", "redeliver", "--from", "2026-03-02", "--until", "2026-03-01")
	r.run(1, "no such window of CRM.B", "redeliver", "CRM.B", "--from", "2026-03-01 23:30")
	r.run(0, "A_20260301230000_0002.dat: 7 bytes, 1 records", "redeliver", "CRM.A", "--from", "2026-03-01 23:30")
	r.want("A_2026030123*", read(filepath.Join(filepath.Dir(r.out), "redelivered"), "*"))
	r.run(1, "number 1, before it, is missing", "audit", "redelivered")
}

type syncedText struct {
	mu   sync.Mutex
	text []byte
}

func (s *syncedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, data...)
	return len(data), nil
}

func (s *syncedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.text)
}
