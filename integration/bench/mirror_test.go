package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redoflow/redoflow/integration/rig"
)

func TestDebeziumSinkReadsOurTopics(t *testing.T) {
	site := rig.NewSite(t)
	topics := openTopics(site, 2)
	for _, topic := range topics {
		topic.publish(300, (*workload).next)
	}
	startMirror(site, topics)
	database := copyTables(site, topics, "_PEER")
	startPeer(site, topics, database, []string{"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"})
	// Within one batch the peer folds changes away, so only later ones prove its updates and deletes.
	for _, topic := range topics {
		topic.publish(300, (*workload).next)
		for _, database := range []string{database, site.Owner} {
			topic.await(site, database)
			topic.verify(site, database)
		}
	}
}

// contender is one way to bring a round's changes into MySQL.
type contender struct {
	database string
	// process is nil for the ready-made statements.
	process *child
	// rates holds each round's changes a second, and costs its microseconds of CPU a change.
	rates, costs []float64
}

func BenchmarkMirror(b *testing.B) {
	for _, tables := range []int{1, 8} {
		b.Run(fmt.Sprintf("tables=%d", tables), func(b *testing.B) { raceSinks(b, tables) })
	}
}

// raceSinks keeps both sinks alive on the same topics, so that they stay warm. Each is frozen but for its turn.
func raceSinks(b *testing.B, tables int) {
	warmUps, rounds, changes := sized(2, 3), sized(3, 9), sized(40_000, 120_000)
	site := newSite(b)
	topics := openTopics(site, tables)
	publish := func(next func(*workload) change) (scripts []script) {
		for _, t := range topics {
			scripts = append(scripts, newScript(site.Owner+"_LIMIT."+t.name.Table, t.publish(changes/tables, next)))
		}
		return scripts
	}
	scripts := publish((*workload).insert)
	ours := &contender{database: site.Owner, process: startMirror(site, topics)}
	peer := &contender{database: copyTables(site, topics, "_PEER")}
	peer.process = startPeer(site, topics, peer.database, append([]string{"-Xmx" + *peerHeap}, connectJVM...))
	limit := &contender{database: copyTables(site, topics, "_LIMIT")}
	runScripts(site, scripts)

	order := []*contender{ours, peer, limit}
	ours.process.freeze()
	peer.process.freeze()
	for range warmUps + rounds {
		scripts = publish((*workload).next)
		for _, c := range order {
			start := time.Now()
			if c.process == nil {
				runScripts(site, scripts)
			} else {
				cpu := c.process.cpu()
				c.process.thaw()
				awaitAll(site, topics, c.database)
				c.costs = append(c.costs, (c.process.cpu()-cpu)*1e6/float64(changes))
				c.process.freeze()
			}
			c.rates = append(c.rates, float64(changes)/time.Since(start).Seconds())
		}
		order = append(order[1:], order[0])
	}
	for _, c := range order {
		for _, t := range topics {
			t.verify(site, c.database)
		}
	}

	measured := func(samples []float64) float64 { return median(samples[warmUps:]) }
	for name, c := range map[string]*contender{"redoflow": ours, "peer": peer, "limit": limit} {
		b.ReportMetric(measured(c.rates), name+"-changes/s")
		b.Logf("%s: rounds from %.0f to %.0f changes/s", name, slices.Min(c.rates[warmUps:]), slices.Max(c.rates[warmUps:]))
		if c.process != nil {
			b.ReportMetric(measured(c.costs), name+"-CPU-µs/change")
			b.ReportMetric(c.process.peakMB(), name+"-peak-MB")
		}
	}
	const rival = "Sink on Kafka Connect"
	of := map[int]string{1: ", 1 table", 8: ", 8 tables"}[tables]
	compare("mirror", "Changes/s into MySQL"+of, rival, ours.rates[warmUps:], peer.rates[warmUps:], moreIsBetter)
	compare("limit", "Changes/s into MySQL"+of, "Ready-made upserts", ours.rates[warmUps:], limit.rates[warmUps:], moreIsBetter)
	compare("cpu", "CPU µs a change"+of+" (less is better)", rival, ours.costs[warmUps:], peer.costs[warmUps:], lessIsBetter)
	compare("memory", "Peak MB"+of+" (less is better)", rival, []float64{ours.process.peakMB()}, []float64{peer.process.peakMB()}, lessIsBetter)
}
