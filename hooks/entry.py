"""The file that EasyBuild loads with --hooks. It only says which concern acts at which step."""

import atexit
import sys
from pathlib import Path
from typing import Any

# EasyBuild loads this file by path, so its siblings are not importable yet.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig

from archstack.eb import patches, placement, secrecy
from archstack.eb.sources import downloads, edits, provenance
from hooks import (
    auditing,
    checks,
    compilers,
    containment,
    installation,
    module_file,
    parameters,
    prebuilt_base,
    recording,
    site,
    state,
)

parameters.register()
patches.adopt_build_family()
secrecy.keep_out_of_logs()


def start_hook() -> None:
    placement.refuse_other_installpath()
    patches.mend_dry_runs()
    compilers.set_cpu_features()
    compilers.set_gpu_capabilities()
    patches.make_downloads_atomic(downloads)
    patches.list_trees_without_lmod()
    patches.start_shells_through(containment.confine)
    checks.allow_gpu_modules()
    patches.never_skip(installation.stands_on_replaced_build)
    installation.keep_clean_out()
    installation.put_back_abandoned()
    # A signal or a crash skips the hooks that follow an installation.
    atexit.register(installation.end)


def parse_hook(easyconfig: EasyConfig) -> None:
    compilers.build_own_openssl(easyconfig)
    prebuilt_base.adapt_dependencies(easyconfig)


def pre_easyblock_hook(app: EasyBlock) -> None:
    state.begin(app)
    installation.adapt_to_dry_run(app)
    installation.begin(app)
    prebuilt_base.replace_host(app)
    compilers.set_target_flags(app)
    site.lead_rpath(app)
    checks.plan_checks(app)
    module_file.warn_of_known_problems(app)
    module_file.allow_any_text(app)


def pre_fetch_hook(app: EasyBlock) -> None:
    if licence := app.cfg["licence_to_accept"]:
        app.check_accepted_eula(more_info=licence)


def post_fetch_hook(app: EasyBlock) -> None:
    provenance.check_commit(app)


def pre_ready_hook(app: EasyBlock) -> None:
    if app.build_in_installdir:
        installation.set_previous_aside()


def post_extract_hook(app: EasyBlock) -> None:
    provenance.refuse_stand_in(app)
    edits.copy_bundled_source(app)


def post_prepare_hook(app: EasyBlock) -> None:
    site.link_external_modules()
    checks.prepare_emulation(app)
    compilers.wrap_compilers(app)
    checks.allow_mpi_checks(app)
    checks.export_expected_values(app)
    module_file.keep_cuda_tools_for_checks(app)


def pre_configure_hook(app: EasyBlock) -> None:
    current = state.current()
    if not current.resumed_at:
        edits.apply(app)
    if current.steps:
        current.steps.note_edited_source()
    compilers.configure_for_target(app)
    compilers.keep_ucx_from_host(app)
    compilers.keep_open_mpi_from_host(app)
    prebuilt_base.give_clang_the_sysroot(app)


def pre_install_hook(app: EasyBlock) -> None:
    installation.set_previous_aside()


def post_postproc_hook(app: EasyBlock) -> None:
    site.lead_wrapper_rpath(app)
    prebuilt_base.give_clang_the_linkers(app)
    auditing.tidy_search_paths(app)


def pre_sanitycheck_hook(app: EasyBlock) -> None:
    state.current().checks.have_passed = False
    checks.write_launchers(app)


def post_sanitycheck_hook(app: EasyBlock) -> None:
    state.current().checks.have_passed = True


def pre_module_hook(app: EasyBlock) -> None:
    containment.check(app)
    auditing.audit(app)


def module_write_hook(app: EasyBlock, path: str, text: str) -> str:
    first_lines = site.first_module_lines(app) + module_file.search_default_lines(text)
    text = first_lines + module_file.adapted_for_applications(app, module_file.without_build_tools(app, text))
    text = module_file.with_launcher_advice(app, module_file.with_cuda_where_complete(text))
    text += compilers.module_lines(app) + provenance.module_lines(app) + auditing.module_lines(app)
    return text + site.module_lines(app) + module_file.known_problem_lines(app) + prebuilt_base.module_lines(app)


def post_module_hook(app: EasyBlock) -> None:
    installation.commit(app)


def post_easyblock_hook(app: EasyBlock) -> None:
    installation.end()


def pre_run_shell_cmd_hook(command: str | list[str], **details: Any) -> str | None:
    return checks.adapted_command(command, details["work_dir"])


def post_run_shell_cmd_hook(command: str | list[str], **details: Any) -> None:
    recording.note_command(details, command)
    checks.refuse_illegal_instruction()


def fail_hook(error: object) -> None:
    recording.report_failure(error)


crash_hook = fail_hook
