package descriptor

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// Descriptor is all that the rest of signpost knows about one kind of provider.
type Descriptor struct {
	// Name is the field in a DNSProvider's spec, the value of --provider and the start of its flags' names.
	Name string
	// For and TestedAgainst are its cells in the manual's table.
	For, TestedAgainst string
	// Caps is what one of its zones can hold, with default settings.
	Caps func() provider.Caps
	// MarksInCluster says that its marks are kept in Process.Store.
	MarksInCluster bool

	// build makes the provider from a spec that has its field set. It does no I/O.
	build func(buildInput) (provider.Provider, error)
	// flags adds its flags to those of signpost run, and returns the function that reads them.
	flags func(*pflag.FlagSet) readFlags
	// externalDNS is nil if external-dns has no such provider.
	externalDNS *externalDNS
	// solver is nil if cert-manager has no DNS-01 solver for it.
	solver *solver
}

// All lists every kind of provider, in the manual's order.
func All() []Descriptor {
	return []Descriptor{
		cloudflareRow(), rfc2136Row(), builtinRow(), route53Row(), powerDNSRow(), webhookRow(), dynDNS2Row(),
		googleRow(), azureRow(), piHoleRow(), adGuardRow(), libDNSRow(),
	}
}

func find(name string) (Descriptor, bool) {
	all := All()
	if i := slices.IndexFunc(all, func(d Descriptor) bool { return d.Name == name }); i >= 0 {
		return all[i], true
	}
	return Descriptor{}, false
}

// names lists the kinds for a message: "a, b or c".
func names() string {
	var all []string
	for _, d := range All() {
		all = append(all, d.Name)
	}
	return strings.Join(all[:len(all)-1], ", ") + " or " + all[len(all)-1]
}
