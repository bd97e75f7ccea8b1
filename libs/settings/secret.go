package settings

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// Secret is a setting that may hold a password. It prints as "[secret]", however it is formatted.
// Its references are resolved on use, so a service needs only the credentials that it uses.
type Secret struct {
	text     string
	settings *Settings
}

// UnmarshalText sets the secret as it would stand in the settings file.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret{text: string(text), settings: &Settings{}}
	return nil
}

// IsSet reports whether the settings give the secret.
func (s Secret) IsSet() bool { return s.text != "" }

// Reveal returns the secret's value. The error names a missing variable or file, and no value.
func (s Secret) Reveal() (string, error) { return s.settings.expand(s.text) }

// Format hides the secret from every fmt verb, and so from logs.
func (Secret) Format(out fmt.State, _ rune) { _, _ = fmt.Fprint(out, "[secret]") }

var reference = regexp.MustCompile(`\$\{(file:[^}]+|[A-Za-z_]\w*)\}`)

// expand replaces ${NAME} with that environment variable, and ${file:PATH} with that file's text less its line end.
func (s *Settings) expand(text string) (string, error) {
	var missing []error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		if path, isFile := strings.CutPrefix(name, "file:"); isFile {
			content, err := os.ReadFile(s.resolve(path))
			missing = append(missing, err)
			return strings.TrimRight(string(content), "\r\n")
		}
		content, isSet := os.LookupEnv(name)
		if !isSet {
			missing = append(missing, fmt.Errorf("the environment variable %s is not set", name))
		}
		return content
	})
	return expanded, errors.Join(missing...)
}
