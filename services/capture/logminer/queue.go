package logminer

import (
	"errors"
	"math"
	"slices"
)

const (
	// queueSlack is how many commits are held back within a window, in case one with a lower SCN follows them.
	queueSlack = 512
	// queueLimit is how many may wait for a slower thread before a smaller window is tried.
	queueLimit = 20000
)

var errCrowded = errors.New("too many commits of one window wait for another redo thread")

// commitQueue puts one window's commits in order. It lets them go as the window is read, so
// that memory does not grow with the window, but none before every thread has passed it.
type commitQueue struct {
	held []*transaction
	// reached holds the highest commit SCN of each thread.
	reached map[uint32]uint64
	// nextRelease is the length at which held is next sorted.
	nextRelease int
	canShrink   bool
	wasCrowded  bool
}

func newCommitQueue(w window, canShrink bool) *commitQueue {
	q := &commitQueue{reached: map[uint32]uint64{}, nextRelease: 2 * queueSlack, canShrink: canShrink}
	for _, log := range w.logs {
		q.reached[uint32(log.Thread)] = 0
	}
	return q
}

// add holds a commit, and now and then calls release with the SCN below which none is still to come.
func (q *commitQueue) add(t *transaction, release func(below uint64) error) error {
	q.held = append(q.held, t)
	q.reached[t.Address.Thread] = max(q.reached[t.Address.Thread], t.SCN)
	if len(q.held) < q.nextRelease {
		return nil
	}
	below := uint64(math.MaxUint64)
	for _, recent := range q.held[len(q.held)-queueSlack:] {
		below = min(below, recent.SCN)
	}
	for _, scn := range q.reached {
		below = min(below, scn)
	}
	if err := release(below); err != nil {
		return err
	}
	q.nextRelease = len(q.held) + max(queueSlack, len(q.held)/4)
	q.wasCrowded = q.wasCrowded || len(q.held) > queueLimit/4
	if len(q.held) > queueLimit && q.canShrink {
		return errCrowded
	}
	return nil
}

// take visits, closes and removes the commits below an SCN, in order.
func (q *commitQueue) take(below uint64, visit func(*transaction) error) error {
	slices.SortFunc(q.held, func(a, b *transaction) int { return a.Compare(b.Commit) })
	taken := 0
	for ; taken < len(q.held) && q.held[taken].SCN < below; taken++ {
		if err := visit(q.held[taken]); err != nil {
			return err
		}
		q.held[taken].Close()
	}
	q.held = slices.Delete(q.held, 0, taken)
	return nil
}

func (q *commitQueue) discard() {
	for _, t := range q.held {
		t.Close()
	}
}
