package stream

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redoflow/redoflow/libs/retry"
)

// publisher is state that is kept in memory and written to a register now and then.
type publisher interface {
	publish(context.Context) error
}

// flusher publishes changed state in rounds. It rests longer after a larger round,
// so the control topic's traffic is bounded however many tables there are.
type flusher struct {
	leastRest, restEach time.Duration
	wake                chan struct{}

	mu      sync.Mutex
	changed map[publisher]struct{}
}

func newFlusher(leastRest, restEach time.Duration) *flusher {
	return &flusher{leastRest: leastRest, restEach: restEach, wake: make(chan struct{}, 1), changed: map[publisher]struct{}{}}
}

func (f *flusher) schedule(state publisher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed[state] = struct{}{}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *flusher) run(ctx context.Context) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-f.wake:
			round := f.take()
			if err := publishAll(ctx, round); err != nil {
				return err
			}
			_ = retry.Sleep(ctx, max(f.leastRest, time.Duration(len(round))*f.restEach))
		}
	}
	return nil
}

func (f *flusher) flush(ctx context.Context) error { return publishAll(ctx, f.take()) }

func (f *flusher) take() map[publisher]struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	round := f.changed
	f.changed = map[publisher]struct{}{}
	return round
}

func publishAll(ctx context.Context, round map[publisher]struct{}) error {
	var group errgroup.Group
	group.SetLimit(256)
	for state := range round {
		group.Go(func() error { return state.publish(ctx) })
	}
	return group.Wait()
}
