//go:build linux

package faults

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	seeds   = flag.String("seeds", "", "run the campaign on private servers, once for each of these seeds")
	minutes = flag.Float64("minutes", 2, "how long faults are injected for each seed")

	campaign tally
)

func TestMain(m *testing.M) {
	exit := m.Run()
	if *seeds != "" {
		if exit != 0 {
			fmt.Println("FAILED: see above. Not every failed check adds to the counts below.")
		}
		fmt.Println(&campaign)
	}
	os.Exit(exit)
}

// TestCampaign is `make faults`.
func TestCampaign(t *testing.T) {
	if *seeds == "" {
		t.Skip("make faults runs the campaign")
	}
	on := privateServers(t)
	t.Run("seed", func(t *testing.T) {
		for _, text := range strings.Fields(strings.ReplaceAll(*seeds, ",", " ")) {
			seed, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				t.Fatalf("SEEDS is a list of numbers, such as \"1 2 3\": %v", err)
			}
			t.Run(text, func(t *testing.T) {
				t.Parallel()
				endure(newRun(t, on, seed, &campaign), time.Duration(*minutes*float64(time.Minute)))
			})
		}
	})
	t.Run("damaged topics", func(t *testing.T) { damage(newRun(t, on, 0, &campaign)) })
}

// TestShortCampaign has all faults but those that kill a server or need the settable clock.
func TestShortCampaign(t *testing.T) {
	t.Parallel()
	for seed, name := range []string{"one owner", "two owners"} {
		t.Run(name, func(t *testing.T) {
			var counts tally
			endure(newRun(t, sharedServers(t), uint64(seed), &counts), 25*time.Second)
			if t.Log("\n", &counts); len(counts.faults) == 0 || counts.changes == 0 {
				t.Error("the run had no faults or no changes")
			}
		})
	}
}

// endure lets two owners of a table live at once if the seed is odd.
func endure(r *run, length time.Duration) {
	r.twoOwners = r.seed%2 == 1
	r.start()
	r.injectFaults(length / 8)
	// Under constant faults the snapshots could take the whole run.
	r.awaitSnapshots()
	r.injectFaults(length - length/8)
	// Faults that only stalled the pipeline would prove little.
	entries, _ := r.query("SELECT ENTRY FROM " + r.Owner + ".JOURNAL")
	r.Logf("seed %d: when the faults ended, the mirror had %d of the journal's %d rows", r.seed, len(entries), len(r.source.Rows(journal)))
	r.finish()
}
