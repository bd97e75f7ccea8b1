package stream_test

import (
	"testing"

	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/value"
)

func TestReleasingOneBatchLeavesTheOthersWhole(t *testing.T) {
	onEachBroker(t, "", func(f *fixture) {
		w, feed := f.writer(), f.OpenFeed(stream.Raw, customers)
		defer feed.Close()
		var kept []*stream.Batch
		for last, round := 0, 0; round < 12; round++ {
			f.write(w, last+1, last+50)
			for until := last + 50; last < until; {
				batch, err := feed.Next(f.within())
				f.check(err)
				if last += len(batch.Events); round%3 == 0 {
					kept = append(kept, batch)
				} else {
					batch.Release()
					batch.Release()
				}
			}
		}
		events := 0
		for _, batch := range kept {
			for _, event := range batch.Events {
				if events++; event.After[0] != value.Int(int64(event.Position.Parts[0])) {
					f.Fatalf("the event at %s now has the row %v", event.Position, event.After)
				}
			}
		}
		if events != 200 {
			f.Fatalf("kept %d events, want 200", events)
		}
	})
}
