package descriptor

import (
	"context"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// solver is how one kind of provider is made from an issuer's dns01 solver.
type solver struct {
	// field is its name under dns01.
	field string
	given func(*certmanager.DNS01) bool
	build func(*certmanager.DNS01, SolverInput) (SolverAccount, error)
}

// SolverInput is what an issuer's solver may use.
type SolverInput struct {
	// Tenant says that the issuer is namespaced, and so may not use signpost's own credentials.
	Tenant bool
	// Secret reads a value from the issuer's namespace. It is empty for a nil or unnamed reference.
	Secret func(*certmanager.SecretKey) secret.Text
}

// SolverAccount gives the provider that holds a challenge's name. scope tells
// apart the providers of one solver, and is "" if it has only one.
type SolverAccount func(ctx context.Context, name record.Name) (p provider.Provider, scope string, err error)

// oneAccount is the SolverAccount of a solver that has one provider for all names.
func oneAccount(p provider.Provider, err error) (SolverAccount, error) {
	if err != nil {
		return nil, err
	}
	return func(context.Context, record.Name) (provider.Provider, string, error) { return p, "", nil }, nil
}

func solverOf(spec *certmanager.DNS01) *solver {
	for _, d := range All() {
		if d.solver != nil && d.solver.given(spec) {
			return d.solver
		}
	}
	return nil
}

// HasSolver reports whether spec names one of the providers in the table.
func HasSolver(spec *certmanager.DNS01) bool { return solverOf(spec) != nil }

// NewSolver makes the account that spec names, or nil if it names none of the table's. It calls no backend.
func NewSolver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	if s := solverOf(spec); s != nil {
		return s.build(spec, in)
	}
	return nil, nil
}
