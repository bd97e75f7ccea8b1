package calendar_test

import (
	"testing"
	"time"

	"github.com/redoflow/redoflow/libs/expr/calendar"
	"github.com/redoflow/redoflow/libs/value"
)

func TestGregorianDaysAgreeWithPackageTime(t *testing.T) {
	const unixEpoch = 2440588
	for at := time.Date(1584, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 10000; at = at.AddDate(0, 0, 11) {
		c, day := value.CivilOf(at), int(at.Unix()/calendar.SecondsPerDay)+unixEpoch
		year, week := calendar.ISOWeek(c)
		wantYear, wantWeek := at.ISOWeek()
		if calendar.Day(c) != day || calendar.FromDay(day) != c || calendar.Weekday(day) != int(at.Weekday()) ||
			calendar.DayOfYear(c) != at.YearDay() || year != wantYear || week != wantWeek {
			t.Fatalf("the calendars disagree on %s", at)
		}
	}
}

func TestJulianDaysAreValidAndReadBack(t *testing.T) {
	for day := calendar.FirstOf(1, 1); day < calendar.FirstOf(1584, 1); day++ {
		if c := calendar.FromDay(day); c.Validate() != nil || calendar.Day(c) != day {
			t.Fatalf("day %d is %v", day, c)
		}
	}
}
