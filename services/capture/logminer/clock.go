package logminer

import (
	"time"

	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/libs/value"
)

// instantOf reads the host's wall clock, which comes labelled UTC, in the source's zone. Of a time
// that occurs twice it takes the first, since a cut time that is ahead would close windows early.
func instantOf(wall time.Time, zone *time.Location) table.Instant {
	civil := value.CivilOf(wall)
	at := civil.In(zone)
	if earlier := at.Add(-time.Hour); value.CivilOf(earlier) == civil {
		at = earlier
	}
	return table.InstantOf(at)
}

// presentOf turns the host's clock into an instant that commit times compare with: in whole
// seconds, and by its face if the settings name another zone than the host's.
func presentOf(clock time.Time, zone *time.Location) table.Instant {
	if clock = clock.Truncate(time.Second); showsZone(clock, zone) {
		return table.InstantOf(clock)
	}
	return instantOf(clock, zone)
}

func showsZone(clock time.Time, zone *time.Location) bool {
	_, host := clock.Zone()
	_, set := clock.In(zone).Zone()
	return host == set
}
