// Package retry paces attempts during an outage.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Pause spaces attempts, from 50 ms up to 5 s apart. The zero Pause is ready for use.
type Pause struct {
	delays *backoff.ExponentialBackOff
}

// Wait sleeps for the next delay. It returns an error only when ctx ends.
func (p *Pause) Wait(ctx context.Context) error {
	if p.delays == nil {
		p.delays = &backoff.ExponentialBackOff{
			InitialInterval: 50 * time.Millisecond, MaxInterval: 5 * time.Second, Multiplier: 1.6, RandomizationFactor: 0.3,
		}
	}
	return Sleep(ctx, p.delays.NextBackOff())
}

// Reset makes the next delay the shortest again.
func (p *Pause) Reset() { p.delays = nil }

// Sleep waits for d. It returns an error only when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// UnlessEnded drops an error that may only be the echo of ctx's end.
func UnlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Permanent marks an error that another attempt cannot cure, such as a refused login.
func Permanent(err error) error { return backoff.Permanent(err) }

// IsPermanent reports whether err carries the mark of Permanent.
func IsPermanent(err error) bool {
	var permanent *backoff.PermanentError
	return errors.As(err, &permanent)
}
