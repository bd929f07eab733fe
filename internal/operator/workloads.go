package operator

import "context"

func (*Operator) wireWorkloads(context.Context) error { return nil }
