package calendar

import (
	"fmt"
	"strings"

	"github.com/redoflow/redoflow/libs/value"
)

// Unit is a period to which TRUNC and ROUND take a date.
type Unit func(value.Civil) period

// period holds, as Seconds counts them, its start, the time from which ROUND goes up, and where it goes then.
type period struct{ start, middle, next int64 }

var units = func() map[string]Unit {
	byName := map[string]Unit{}
	for names, unit := range map[string]Unit{
		"CC SCC":                         century,
		"SYYYY YYYY SYEAR YEAR YYY YY Y": func(c value.Civil) period { return months(c.Year, 1, 12, FirstOf(c.Year, 7)) },
		"IYYY IYY IY I":                  isoYear,
		"Q":                              quarter,
		"MONTH MON MM RM":                func(c value.Civil) period { return months(c.Year, c.Month, 1, FirstOf(c.Year, c.Month)+15) },
		"DAY DY D":                       func(c value.Civil) period { return week(Day(c) - Weekday(Day(c))) },
		"IW":                             func(c value.Civil) period { return week(monday(Day(c))) },
		"WW":                             func(c value.Civil) period { return week(Day(c) - (DayOfYear(c)-1)%7) },
		"W":                              func(c value.Civil) period { return week(Day(c) - (c.Day-1)%7) },
		"DDD DD J":                       every(SecondsPerDay),
		"HH HH12 HH24":                   every(3600),
		"MI":                             every(60),
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = unit
		}
	}
	return byName
}()

// ParseUnit returns the unit of that name, in any case.
func ParseUnit(name string) (Unit, error) {
	unit, known := units[strings.ToUpper(strings.TrimSpace(name))]
	if !known {
		return nil, fmt.Errorf("%s is not a unit; use CC, YYYY, IYYY, Q, MM, WW, IW, W, DAY (a week), DD, HH24 or MI", value.Quote(name))
	}
	return unit, nil
}

// Trunc returns the start of the period that holds c.
func (u Unit) Trunc(c value.Civil) (value.Civil, error) { return FromSeconds(u(c).start) }

// Round returns the start of the period that holds c, or of the next one.
func (u Unit) Round(c value.Civil) (value.Civil, error) {
	p := u(c)
	if Seconds(c) >= p.middle {
		return FromSeconds(p.next)
	}
	return FromSeconds(p.start)
}

func days(start, middle, next int) period {
	return period{int64(start) * SecondsPerDay, int64(middle) * SecondsPerDay, int64(next) * SecondsPerDay}
}

func months(year, first, count, middleDay int) period {
	next := first - 1 + count
	return days(FirstOf(year, first), middleDay, FirstOf(year+next/12, next%12+1))
}

func century(c value.Civil) period {
	first := (c.Year-1)/100*100 + 1
	if c.Year < 0 {
		first = (c.Year+1)/100*100 - 100
	}
	return months(first, 1, 1200, FirstOf(first+50, 1))
}

func quarter(c value.Civil) period {
	first := (c.Month-1)/3*3 + 1
	return months(c.Year, first, 3, FirstOf(c.Year, first+1)+15)
}

func isoYear(c value.Civil) period {
	year, _ := ISOWeek(c)
	return days(firstISODay(year), FirstOf(year, 7), firstISODay(year+1))
}

func week(firstDay int) period {
	p := days(firstDay, firstDay+3, firstDay+7)
	p.middle += SecondsPerDay / 2
	return p
}

func every(length int64) Unit {
	return func(c value.Civil) period {
		start := Seconds(c) / length * length
		return period{start, start + length/2, start + length}
	}
}
