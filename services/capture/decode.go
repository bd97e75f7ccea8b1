package capture

import (
	"context"
	"io"
	"log/slog"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/services/capture/dump"
)

// DecodeChanges writes the committed changes of the dump that s names, a JSON line each.
func DecodeChanges(ctx context.Context, s *settings.Settings, log *slog.Logger, out io.Writer) error {
	opened, err := dump.Open(s, log)
	if err != nil {
		return err
	}
	return opened.WriteChanges(ctx, out)
}

// DecodeTables writes the definitions as they are after the dump that s names, as one JSON object.
func DecodeTables(ctx context.Context, s *settings.Settings, log *slog.Logger, out io.Writer) error {
	opened, err := dump.Open(s, log)
	if err != nil {
		return err
	}
	return opened.WriteTables(ctx, out)
}
