package settings

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/redoflow/redoflow/libs/suggest"
)

var errAnchor = errors.New("YAML anchors and tags are not read; quote a value that starts with *, ! or &")

// decode stores node in target. Unlike the YAML library's own decoder it goes on after a mistake,
// names the setting, suggests a spelling, and never quotes a value that may be a secret.
func (s *Settings) decode(node *yaml.Node, target reflect.Value, setting string) error {
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	if node.Anchor != "" || node.Kind == yaml.AliasNode || node.Style&yaml.TaggedStyle != 0 {
		return s.errorAt(node, setting, errAnchor)
	}
	if node.Tag == "!!null" {
		return nil
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	if !isText && target.Kind() == reflect.Slice {
		return s.decodeList(node, target, setting)
	}
	if !isText && (target.Kind() == reflect.Map || target.Kind() == reflect.Struct) {
		return s.decodeSection(node, target, setting)
	}
	return s.errorAt(node, setting, s.decodeScalar(node, target))
}

func (s *Settings) decodeSection(node *yaml.Node, target reflect.Value, setting string) error {
	if node.Kind != yaml.MappingNode {
		return s.errorAt(node, setting, notASection(target.Type()))
	}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	}
	var mistakes []error
	firstLines := map[string]int{}
	for entry := range slices.Chunk(node.Content, 2) {
		key := entry[0].Value
		inner := strings.TrimPrefix(setting+"."+key, ".")
		if first, repeated := firstLines[key]; repeated {
			mistakes = append(mistakes, s.errorAt(entry[0], setting, fmt.Errorf("this key is also on line %d; keep one of them", first)))
			continue
		}
		if firstLines[key] = entry[0].Line; target.Kind() == reflect.Map {
			element := reflect.New(target.Type().Elem()).Elem()
			mistakes = append(mistakes, s.decode(entry[1], element, inner))
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), element)
		} else if keys := keysOf(target.Type()); key != "" && slices.Contains(keys, key) {
			mistakes = append(mistakes, s.decode(entry[1], target.Field(slices.Index(keys, key)), inner))
		} else {
			mistakes = append(mistakes, s.errorAt(entry[0], setting, unknownKey(key, target.Type())))
		}
	}
	return errors.Join(mistakes...)
}

// keysOf returns the key of each field of a section; that of a field that the file cannot set is empty.
func keysOf(section reflect.Type) []string {
	keys := make([]string, section.NumField())
	for i := range keys {
		keys[i] = strings.TrimPrefix(section.Field(i).Tag.Get("yaml"), "-")
	}
	return keys
}

// settableKeys is keysOf without the empty ones.
func settableKeys(section reflect.Type) []string {
	return slices.DeleteFunc(keysOf(section), func(key string) bool { return key == "" })
}

func notASection(section reflect.Type) error {
	const expected = "expected `key: value` lines here, with a space after each colon"
	if section.Kind() == reflect.Map {
		return errors.New(expected)
	}
	return fmt.Errorf("%s; the settings here are %s", expected, strings.Join(settableKeys(section), ", "))
}

// sectionsWith returns the sections directly below parent that have a setting of that name.
func sectionsWith(key string, parent reflect.Type) (sections []string) {
	for i, name := range keysOf(parent) {
		inner := parent.Field(i).Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if name != "" && inner.Kind() == reflect.Struct && slices.Contains(settableKeys(inner), key) {
			sections = append(sections, name)
		}
	}
	return sections
}

func unknownKey(key string, section reflect.Type) error {
	keys := settableKeys(section)
	if name, _, glued := strings.Cut(key, ":"); glued {
		return fmt.Errorf("put a space after the colon that follows %q", name)
	}
	if sections := sectionsWith(key, section); len(sections) > 0 {
		return fmt.Errorf("unknown setting %q at this level; indent it under %s", key, strings.Join(sections, " or "))
	}
	if hint := suggest.DidYouMean(key, keys); hint != "" {
		return fmt.Errorf("unknown setting %q%s", key, hint)
	}
	return fmt.Errorf("unknown setting %q; the settings here are %s", key, strings.Join(keys, ", "))
}

// decodeList takes a lone value as a list of one.
func (s *Settings) decodeList(node *yaml.Node, target reflect.Value, setting string) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	mistakes := make([]error, len(items))
	for i, item := range items {
		mistakes[i] = s.decode(item, target.Index(i), setting)
	}
	return errors.Join(mistakes...)
}

func (s *Settings) decodeScalar(node *yaml.Node, target reflect.Value) (err error) {
	if node.Kind != yaml.ScalarNode {
		return errors.New("expected a single value here; quote one that holds { } [ ] or a colon")
	}
	text := node.Value
	if secret, ok := target.Addr().Interface().(*Secret); ok {
		*secret = Secret{text: text, settings: s}
		return nil
	}
	if text, err = s.expand(text); err != nil {
		return err
	}
	switch typed := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return typed.UnmarshalText([]byte(text))
	case *Path:
		*typed = Path(s.resolve(text))
	case *time.Duration:
		if *typed, err = time.ParseDuration(text); err != nil || *typed < 0 {
			return fmt.Errorf("%q is not a duration; write it with a unit, as in 500ms, 10s, 5m or 168h", text)
		}
	case *bool:
		if yaml.Unmarshal([]byte(text), typed) != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	default:
		if target.Kind() == reflect.String {
			target.SetString(text)
		} else if _, err := fmt.Sscanf(text, "%d", typed); err != nil || strings.Trim(text, "0123456789") != "" {
			return fmt.Errorf("%q is not a whole number of 0 or more, in digits only", text)
		}
	}
	return nil
}

func (s *Settings) errorAt(node *yaml.Node, setting string, err error) error {
	if err == nil {
		return nil
	}
	if setting != "" {
		err = fmt.Errorf("%s: %w", setting, err)
	}
	return fmt.Errorf("%s:%d: %w", s.file, node.Line, err)
}

// lineOf returns the line of the deepest key along a dotted path, or 0. Keys may hold dots themselves.
func lineOf(node *yaml.Node, setting string) (line int) {
	if node == nil || node.Kind != yaml.MappingNode {
		return 0
	}
	for entry := range slices.Chunk(node.Content, 2) {
		if rest, found := strings.CutPrefix(setting+".", entry[0].Value+"."); found {
			return max(entry[0].Line, lineOf(entry[1], strings.TrimSuffix(rest, ".")))
		}
	}
	return 0
}
