package observe

import (
	"context"
	"sync"
	"time"

	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

// expiries remembers when retention reaches what each table has yet to read. Finding that out takes
// requests for every table, so it is done seldom, and a scrape leaves what it has no time for to the next.
type expiries struct {
	mu    sync.Mutex
	known map[reader]expiry
}

type reader struct {
	stage stream.Stage
	table table.Name
}

type expiry struct{ at, asked time.Time }

// of returns the expiry of each of statuses that has something left to read.
func (e *expiries) of(p *stream.Pipeline, statuses []stream.Status) map[reader]time.Time {
	const goodFor, budget = 2 * time.Minute, 2 * time.Second
	ctx, cancel := context.WithTimeout(p.Alive(), budget)
	defer cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	known, pending := map[reader]expiry{}, map[reader]time.Time{}
	for _, status := range statuses {
		key := reader{status.Stage, status.Table}
		found := e.known[key]
		if (found.at.IsZero() || time.Since(found.asked) > goodFor) && ctx.Err() == nil {
			if at, err := askExpiry(ctx, p, status); err == nil {
				found = expiry{at: at, asked: time.Now()}
			}
		}
		if known[key] = found; !found.at.IsZero() {
			pending[key] = found.at
		}
	}
	e.known = known
	return pending
}

func askExpiry(ctx context.Context, p *stream.Pipeline, status stream.Status) (time.Time, error) {
	switch status.Stage {
	case stream.Transform:
		source, err := p.SourceOf(status.Table)
		if err != nil {
			return time.Time{}, err
		}
		return p.Expiry(ctx, stream.Raw, source, status.Progress)
	case stream.Mirror, stream.Files:
		return p.Expiry(ctx, stream.Out, status.Table, status.Progress)
	}
	return time.Time{}, nil
}
