package cert

import (
	"github.com/signpost-dev/signpost/internal/cert/request"
	"github.com/signpost-dev/signpost/internal/cert/signer"
)

// Values of --certificate-requests.
const (
	requestsExternal = "external"
	requestsAll      = "all"
)

func (p *pass) hasExternalIssuer() bool { return request.IsExternal(p.certificate.Spec.IssuerRef) }

// throughRequestIfAsked puts a CertificateRequest before one of signpost's own issuers, with --certificate-requests=all.
func (p *pass) throughRequestIfAsked(issuer signer.Signer) signer.Signer {
	if p.options.Requests != requestsAll || p.hasExternalIssuer() {
		return issuer
	}
	return p.requestService.Signer(p.certificate, issuer)
}
