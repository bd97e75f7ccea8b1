package stream

import "github.com/redoflow/redoflow/libs/settings"

// Stages returns the stages that the settings turn on, in order.
func Stages(s *settings.Settings) []Stage {
	stages := []Stage{Capture, Transform}
	if s.Mirror != nil {
		stages = append(stages, Mirror)
	}
	if s.Files != nil {
		stages = append(stages, Files, Verify)
	}
	return stages
}
