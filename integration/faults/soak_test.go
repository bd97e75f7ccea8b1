//go:build linux

package faults

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoflow/redoflow/integration/rig"
)

var soak = flag.Duration("soak", 0, "run a pipeline on the shared servers for this long, and watch what it uses")

// A gauge may end a quarter above where it began, and by its slack more.
var gauges = []struct {
	metric, title string
	unit, slack   float64
}{
	{"process_resident_memory_bytes", "resident MB", 1e6, 10},
	{"go_goroutines", "goroutines", 1, 10},
	{"process_open_fds", "file handles", 1, 10},
}

// TestSoak has six phases of equal length. In the third and fourth, MySQL is out of reach and the folder read-only.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("-soak 30m runs it")
	}
	var counts tally
	r, phase := newRun(t, sharedServers(t), 0, &counts), *soak/6
	r.start()
	r.background(func(ctx context.Context) {
		if !pause(ctx, 2*phase) {
			return
		}
		for _, p := range r.services["mirror"].replicas {
			go takeDown(2*phase, p.proxies[len(p.brokers)])
		}
		for r.folder.mounted && !r.folder.makeReadOnly(2*phase) {
			time.Sleep(10 * time.Millisecond)
		}
	})
	var phases []map[string]float64
	for range 6 {
		phases = append(phases, r.medians(phase))
	}
	for _, g := range gauges {
		for _, name := range rig.Services {
			values := each(phases, func(medians map[string]float64) float64 { return medians[name+g.metric] / g.unit })
			t.Logf("%-12s %-9s %5.0f", g.title, name, values)
			if settled := values[1]; settled == 0 || max(values[3], values[5]) > 1.25*settled+g.slack {
				t.Errorf("%s of %s are not flat", g.title, name)
			}
		}
	}
	r.finish()
	t.Log("\n", &counts)
}

// medians samples for a while, and returns the median of each service's gauges, summed over its replicas.
func (r *run) medians(length time.Duration) map[string]float64 {
	samples := map[string][]float64{}
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(length / 30) {
		sums := map[string]float64{}
		for _, p := range r.replicas {
			for _, line := range strings.Split(p.scrape(), "\n") {
				for _, g := range gauges {
					if strings.HasPrefix(line, g.metric) {
						sums[p.service.name+g.metric] += must(strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64))
					}
				}
			}
		}
		for name, sum := range sums {
			samples[name] = append(samples[name], sum)
		}
	}
	medians := map[string]float64{}
	for name, values := range samples {
		slices.Sort(values)
		medians[name] = values[len(values)/2]
	}
	return medians
}

// scrape returns "" from a replica that is not listening yet.
func (p *replica) scrape() string {
	response, err := http.Get(fmt.Sprintf("http://%s/metrics", p.metrics))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}
