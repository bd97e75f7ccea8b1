// Package suggest finds what a user probably meant by a name that does not exist.
package suggest

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns "; did you mean X?" for the candidate nearest to typed, or "" if none is near.
func DidYouMean(typed string, candidates []string) string {
	if nearest := Nearest(typed, candidates); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// Nearest returns the candidate nearest to typed, or "" if none is near.
func Nearest(typed string, candidates []string) string {
	const longestName = 256
	if len(typed) > longestName {
		return ""
	}
	nearest, least := "", max(2, utf8.RuneCountInString(typed)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToUpper(typed), strings.ToUpper(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
