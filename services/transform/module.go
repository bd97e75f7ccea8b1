// Package transform applies rule.conf to the raw topics, and publishes the result to the out topics.
package transform

import "go.uber.org/fx"

// Module provides the transform service. A rule file that cannot be read keeps it from starting.
var Module = fx.Module("transform",
	fx.Provide(fx.Annotate(newService, fx.ResultTags(`group:"services"`))),
)
