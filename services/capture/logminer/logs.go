package logminer

import (
	"fmt"
	"math"
	"slices"

	"github.com/redoflow/redoflow/libs/oracle"
)

// horizon returns the highest SCN up to which every thread has its redo on disk.
// CURRENT_SCN will not do, since it runs ahead of the disk.
//
// More rows may yet come at the newest SCN. With one thread they have later addresses, and
// so later positions. With several they might not, so that SCN waits.
func horizon(threads []oracle.Thread) (scn uint64, mayGrow bool) {
	scn, open := uint64(math.MaxUint64), 0
	for _, thread := range threads {
		if thread.Open {
			scn, open = min(scn, thread.LastRedoSCN), open+1
		}
	}
	switch {
	case open == 0 || scn == 0:
		return 0, false
	case open == 1:
		return scn, true
	}
	return scn - 1, false
}

// window is a range of SCNs, both ends included, and the logs that hold all of it.
type window struct {
	first, last uint64
	logs        []oracle.Log
	// unfinished is the lowest SCN that a row can have if it is not in the window, or not yet on disk.
	unfinished uint64
}

// missingLog says that a thread's redo is not listed from an SCN on.
type missingLog struct {
	thread int
	scn    uint64
	// passed says that a later log has been archived, so that this one is not merely late.
	passed bool
}

func (m *missingLog) Error() string {
	return fmt.Sprintf("no redo log of thread %d holds SCN %d", m.thread, m.scn)
}

// chooseWindow covers the SCNs from first to last, or up to the first hole in any thread.
// It fails with a *missingLog unless it reaches the SCN needed.
func chooseWindow(threads []oracle.Thread, logs []oracle.Log, first, needed, last uint64) (window, error) {
	for _, thread := range threads {
		if hole := firstHole(thread, logs, first, last); hole != nil && hole.scn <= needed {
			return window{}, hole
		} else if hole != nil {
			last = hole.scn - 1
		}
	}
	w := window{first: first, last: last, unfinished: last + 1}
	for _, log := range logs {
		if log.First > last || log.Next <= first {
			continue
		}
		w.logs = append(w.logs, log)
		// Rows of open transactions reach a current log late, with their original SCNs.
		if log.Next == oracle.NoEnd && slices.ContainsFunc(threads, func(t oracle.Thread) bool { return t.Number == log.Thread && t.Open }) {
			w.unfinished = min(w.unfinished, log.First)
		}
	}
	// No thread was enabled yet at an SCN from before the database's incarnation.
	if !slices.ContainsFunc(w.logs, func(log oracle.Log) bool { return log.First <= first }) {
		return window{}, &missingLog{thread: 1, scn: first}
	}
	return w, nil
}

// firstHole finds the lowest SCN in a range at which the thread may have written redo that no log holds.
func firstHole(thread oracle.Thread, logs []oracle.Log, first, last uint64) *missingLog {
	switch {
	case !thread.Enabled:
		last = min(last, max(thread.DisableSCN, 1)-1)
	case !thread.Open:
		last = min(last, thread.CheckpointSCN)
	}
	if wasEnabledBefore := thread.DisableSCN > first && thread.DisableSCN <= thread.EnableSCN; !wasEnabledBefore {
		first = max(first, thread.EnableSCN)
	}
	next, sequence := first, uint64(0)
	for i, log := range logs {
		if log.Thread != thread.Number || log.Next <= first || next > last {
			continue
		}
		if follows := log.Sequence == sequence+1 && sequence != 0; !follows && log.First > next {
			archived := func(later oracle.Log) bool { return later.Thread == thread.Number && later.Archived }
			return &missingLog{thread.Number, next, slices.ContainsFunc(logs[i:], archived)}
		}
		next, sequence = log.Next, log.Sequence
	}
	if next > last {
		return nil
	}
	return &missingLog{thread: thread.Number, scn: next}
}

// reach returns the last SCN of a window that starts at first, and takes no more than the stride from any thread.
func (s stride) reach(logs []oracle.Log, first, last uint64) uint64 {
	taken := map[int]int{}
	for _, log := range logs {
		if log.Next <= first {
			continue
		}
		taken[log.Thread]++
		switch {
		case s < 1 && taken[log.Thread] == 1 && log.First <= last:
			end := min(log.Next-1, last)
			last = min(end, max(first, log.First)+uint64(float64(end-log.First)*float64(s)))
		case taken[log.Thread] == int(s):
			last = min(last, log.Next-1)
		}
	}
	return last
}
