"""Every route, under the least role that may use it."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, URLResolver, path

from dashboard.access import allow
from dashboard.api.routes import api
from dashboard.domain.roles import Role
from dashboard.views import (
    accounts,
    api_docs,
    bisections,
    case_list,
    case_page,
    downloads,
    editing,
    evaluations,
    explanations,
    exports,
    health,
    home,
    jobs,
    matrix,
    nightlies,
    pipelines,
    reductions,
    refusals,
    reports,
    team,
    team_settings,
    toolchains,
    triage,
    variants,
)

handler400 = refusals.bad_request
sign_in = LoginView.as_view(template_name="accounts/sign_in.html", form_class=accounts.SignInForm)

urlpatterns: list[URLPattern | URLResolver] = [
    *allow(
        Role.NOBODY,
        path("healthz", health.healthz, name="healthz"),
        path("sign-in/", sign_in, name="sign-in"),
        path("sign-in/<int:user_id>/<token>/", accounts.sign_in_link, name="sign-in-link"),
    ),
    *allow(
        Role.PUBLIC,
        path("", home.home, name="home"),
        path("cases/", case_list.table, name="cases"),
        path("cases.csv", case_list.as_csv, name="cases-csv"),
        path("cases/<int:pk>/", case_page.show, name="case"),
        path("cases/<int:pk>/program.mlir", case_page.program, name="program"),
        path("cases/<int:pk>/revisions/<int:number>/", case_page.revision, name="revision"),
        path(
            "cases/<int:pk>/revisions/<int:number>/program.mlir",
            downloads.revision_program,
            name="revision-program",
        ),
        path("results/<int:pk>/outputs.txt", case_page.raw_outputs, name="outputs"),
        path(
            "evaluations/<int:pk>/<int:number>/output.txt",
            evaluations.raw_output,
            name="reference-output",
        ),
        path("verdicts/<int:pk>/export/<slug:form>", exports.export, name="export"),
        path("explanations/<int:pk>/steps/<int:number>/", explanations.step, name="step"),
        path(
            "explanations/<int:pk>/steps/<int:number>/ir.mlir", explanations.step_ir, name="step-ir"
        ),
        path("matrix/", matrix.matrix, name="matrix"),
        path("nightlies/", nightlies.index, name="nightlies"),
        path("nightlies/<int:pk>/", nightlies.show, name="nightly"),
        path("compare/", nightlies.compare, name="compare"),
        path("bisections/", bisections.index, name="bisections"),
        path("bisections/<int:pk>/", bisections.show, name="bisection"),
        path("pipelines/", pipelines.index, name="pipelines"),
        path("pipelines/<int:pk>/", pipelines.show, name="pipeline"),
        path("pipelines/digest/<slug:digest>/", pipelines.by_digest, name="pipeline-by-digest"),
        path("toolchains/", toolchains.index, name="toolchains"),
        path("toolchains/banner/", toolchains.banner, name="banner"),
        path("toolchains/<int:pk>/", toolchains.show, name="toolchain"),
        path("jobs/", jobs.index, name="jobs"),
        path("jobs/<int:pk>/", jobs.show, name="job"),
        path("jobs/<int:pk>/progress/", jobs.progress, name="job-progress"),
        path("api/", api_docs.manual, name="api-manual"),
        path("api/v1/openapi.json", api_docs.description, name="openapi"),
    ),
    *allow(
        Role.VIEWER,
        path("sign-out/", LogoutView.as_view(), name="sign-out"),
        path("account/", accounts.account, name="account"),
        path("account/tokens/", accounts.add_token, name="add-token"),
        path("account/tokens/<int:pk>/revoke/", accounts.revoke_token, name="revoke-token"),
        # Not for the public: a mail has its receiver's address in it.
        path("reports/<int:pk>/original", reports.original, name="original"),
    ),
    *allow(
        Role.TRIAGER,
        path("import/", reports.import_reports, name="import"),
        path("reports/", reports.review_many, name="reports"),
        path("reports/<int:pk>/", reports.review, name="report"),
        path("cases/new/", editing.new, name="new-case"),
        path("cases/triage/", triage.bulk, name="bulk"),
        path("cases/<int:pk>/edit/", editing.edit, name="edit-case"),
        path("cases/<int:pk>/run/", case_page.run, name="run-case"),
        path("cases/<int:pk>/evaluate/", evaluations.evaluate, name="evaluate"),
        path("cases/<int:pk>/build/", case_page.build_reported, name="build-reported"),
        path("cases/<int:pk>/triage/", triage.save, name="triage"),
        path("cases/<int:pk>/comment/", triage.comment, name="comment"),
        path("cases/<int:pk>/pin/", triage.pin, name="pin-output"),
        path("cases/<int:pk>/variants/new/", variants.add, name="add-variant"),
        path("variants/<int:pk>/remove/", variants.remove, name="remove-variant"),
        path("verdicts/<int:pk>/explain/", explanations.explain, name="explain"),
        path("verdicts/<int:pk>/reduce/", reductions.reduce, name="reduce"),
        path("cases/<int:pk>/bisect/", bisections.start, name="bisect"),
        path("bisections/estimate/", bisections.estimate, name="estimate"),
        path("bisections/<int:pk>/steer/", bisections.steer, name="steer-bisection"),
        path("probes/<int:pk>/mark/", bisections.mark, name="mark-probe"),
        path("nightlies/run/", nightlies.run_now, name="run-nightly"),
        path("nightlies/<int:pk>/cancel/", nightlies.cancel, name="cancel-nightly"),
        path("pipelines/<int:pk>/run/", pipelines.run_on_case, name="run-pipeline"),
        path("toolchains/add/", toolchains.add, name="add-toolchain"),
        path("jobs/<int:pk>/cancel/", jobs.cancel, name="cancel-job"),
    ),
    *allow(
        Role.ADMIN,
        path("toolchains/<int:pk>/remove/", toolchains.remove, name="remove-toolchain"),
        path("toolchains/<int:pk>/downstream/", toolchains.set_downstream, name="set-downstream"),
        path("toolchains/<int:pk>/pin/", toolchains.pin, name="pin-toolchain"),
        path("settings/", team_settings.settings, name="settings"),
        path("people/", team.people, name="people"),
        path("people/<int:pk>/role/", team.set_role, name="set-role"),
        path("people/<int:pk>/link/", team.new_link, name="new-link"),
    ),
    path("api/v1/", api.urls),
]
refusals.guard(urlpatterns)
