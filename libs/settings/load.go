package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/parser"

	"github.com/redoflow/redoflow/libs/charset"
)

const largestFile = 1 << 20

// Path is a file or folder named in the settings. Load resolves it against the settings file's folder.
type Path string

// Load reads and checks a settings file. Its error lists every mistake, each with its line.
func Load(path string) (*Settings, error) {
	text, err := charset.Charset{}.ReadFile(path, largestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no settings file %s; name yours with -c FILE, or try `redoflow demo`", path)
	}
	if misfit, ok := errors.AsType[*charset.EncodingError](err); ok {
		return nil, fmt.Errorf("%s:%d: not valid UTF-8; save the settings file as UTF-8", path, misfit.Line)
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is Load for the text of the file at path.
func Parse(path, text string) (*Settings, error) {
	s := &Settings{file: path}
	if err := checkNesting(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var err error
	if s.document, err = parser.ParseBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n")), 0); err != nil {
		return nil, s.syntaxError(err)
	}
	body, err := s.body()
	if err != nil {
		return nil, err
	}
	if err := s.decode(body, reflect.ValueOf(s).Elem(), ""); err != nil {
		return nil, err
	}
	if err := s.complete(); err != nil {
		return nil, err
	}
	return s, nil
}

// checkNesting spares the YAML parser, whose time grows with the square of the depth.
func checkNesting(text string) error {
	const deepest = 64
	depth := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			if depth++; depth > deepest {
				return fmt.Errorf("brackets nest deeper than the limit of %d", deepest)
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return nil
}

// syntaxError leaves out the source lines that the parser would quote, since they may hold a secret.
func (s *Settings) syntaxError(err error) error {
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		return fmt.Errorf("%s:%d: not valid YAML: %s", s.file, located.GetToken().Position.Line, located.GetMessage())
	}
	return fmt.Errorf("%s: not valid YAML: %w", s.file, err)
}

// Errorf returns an error about the setting at a dotted path such as "mirror.dsn". It starts with
// the file and the line of that setting, or of its nearest parent that the file has.
func (s *Settings) Errorf(setting, format string, args ...any) error {
	place := s.file
	if body, err := s.body(); err == nil {
		if line := lineOf(body, setting); line > 0 {
			place = fmt.Sprintf("%s:%d", s.file, line)
		}
	}
	return fmt.Errorf("%s: %s: %w", place, setting, fmt.Errorf(format, args...))
}

func (s *Settings) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.file), path)
}

// CheckPath returns an error with the setting's line if path does not exist.
func (s *Settings) CheckPath(setting string, path Path) error {
	if _, err := os.Stat(string(path)); err != nil {
		return s.Errorf(setting, "cannot open %s: %w (paths are relative to the settings file)", path, errors.Unwrap(err))
	}
	return nil
}
