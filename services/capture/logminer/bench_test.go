package logminer

import (
	"slices"
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/oracle/oraclesim"
)

// BenchmarkCommitToTopic measures, with the default poll, how long a commit takes to reach a reader of the embedded
// broker after a pause, and how many statements an idle database gets.
func BenchmarkCommitToTopic(b *testing.B) {
	for _, quiet := range []time.Duration{50 * time.Millisecond, 5 * time.Second} {
		b.Run("after "+quiet.String(), func(b *testing.B) {
			db := oraclesim.New(oraclesim.Options{Clock: time.Now})
			db.MustDDL("CREATE TABLE APP.A (ID NUMBER(10) PRIMARY KEY)")
			f := newFixture(b, db, "start: now")
			f.settings.Source.Oracle.Poll = 200 * time.Millisecond
			f.start()
			f.settle("APP.A")
			var delays []time.Duration
			var statements int
			var idle time.Duration
			for id := 0; b.Loop(); id++ {
				had, pause := db.Statements(), quiet+time.Duration(id*37%50)*quiet/1000
				time.Sleep(pause)
				statements, idle = statements+db.Statements()-had, idle+pause
				began := time.Now()
				f.insert("APP.A", id)
				f.await("the row", func() bool { return len(f.events("APP.A")) > id })
				delays = append(delays, time.Since(began))
			}
			slices.Sort(delays)
			b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "median-ms")
			b.ReportMetric(float64(statements)/idle.Seconds(), "statements/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
