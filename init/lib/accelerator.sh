# shellcheck shell=sh
# The accelerator tree that every visible GPU can run.

# Narrows $gpus to those for which the command $1 succeeds, and fails if there is none.
keep_gpus() {
    kept='' passed_over=''
    for other in $gpus; do
        if [ "$other" = nvidia/unknown ] || "$1" "accel/$other"; then
            kept="$kept $other"
        else
            passed_over="$passed_over $other"
        fi
    done
    [ -n "$kept" ] || return 1
    gpus=$kept
}

has_known_target() {
    list_candidates "$1"
    for candidate in $candidates; do
        case " ${known_accelerators:-} " in *" $candidate "*) return 0 ;; esac
    done
    return 1
}

# A GPU for which there is no tree, such as a desktop CPU's own, has no say in the choice.
pass_over_gpus_without_a_tree() {
    keep_gpus find_accelerator_tree || keep_gpus has_known_target || return 0
    accelerator='' accelerator_cpu=''
    for other in $passed_over; do
        reason="no tree runs on the GPU $other, so it is passed over"
        # A program of that vendor's would start on whichever comes first.
        case $gpus in
        *" ${other%%/*}/"*) notice "$reason; hide it from programs with CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES" ;;
        *) record gpu_reason "$reason" ;;
        esac
    done
}

# Sets $gpu to the least capable of $gpus, if code built for it runs on all of them.
find_common_gpu() {
    gpu=
    for other in $gpus; do
        : "${gpu:=$other}"
        case $other in
        nvidia/unknown)
            record gpu_reason "nvidia-smi reports no compute capability for a visible GPU"
            gpu=
            return
            ;;
        "$gpu") ;;
        *)
            # Only NVIDIA code runs on later devices, and only within a major version: all digits but the last.
            if [ "${other%%/*}" != nvidia ] || [ "${other%?}" != "${gpu%?}" ]; then
                notice "no tree runs on all the visible GPUs ($(sorted_gpus)), so GPU modules are off; leave one kind \
in CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES, or set ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE"
                gpu=
                return
            fi
            [ "${other#*cc}" -gt "${gpu#*cc}" ] || gpu=$other
            ;;
        esac
    done
}

# shellcheck disable=SC2086 # one word for each GPU
sorted_gpus() { printf '%s\n' $gpus | command -p sort -u | command -p paste -sd ' ' -; }

# Sets $candidates to the targets whose code runs on the GPU $1, best first.
list_candidates() {
    candidates=$1 candidate=$1
    while case $candidate in accel/nvidia/cc*[1-9]) true ;; *) false ;; esac; do
        candidate=accel/nvidia/cc$((${candidate##*cc} - 1))
        candidates="$candidates $candidate"
    done
}

# Sets $accelerator to the best installed tree for the GPU $1, and $accelerator_cpu to the CPU tree that holds it.
find_accelerator_tree() {
    list_candidates "$1"
    for candidate in $candidates; do
        for tree in $usable_cpus; do
            if is_installed "$tree/$candidate" || [ -d "$site_linux/$tree/$candidate/modules/all" ]; then
                accelerator=$candidate accelerator_cpu=$tree
                return 0
            fi
        done
    done
    return 1
}

select_accelerator() {
    accelerator='' accelerator_cpu='' detected_accelerator='' gpus=''
    record known_accelerators "${known_accelerators:-}"
    read_override ACCELERATOR_TARGET_OVERRIDE
    case $override in
    '') ;;
    none)
        record gpu_reason "$override_name is none"
        return
        ;;
    *)
        case $override in
        accel/nvidia/cc[1-9][0-9] | accel/nvidia/cc[1-9][0-9][0-9]) ;;
        accel/amd/gfx[1-9][0-9a-f][0-9a-f] | accel/amd/gfx[1-9][0-9][0-9a-f][0-9a-f]) ;;
        *) fail "$override_name=$override is not a target; write accel/nvidia/cc80, accel/amd/gfx90a or none" ;;
        esac
        record override "$override_name"
        find_accelerator_tree "$override" ||
            fail "$override_name=$override, but no such tree is installed for this CPU; unset it, or build that target"
        record runnable_accelerators "$candidates"
        return
        ;;
    esac

    probe_gpus
    record gpus "${gpus# }"
    visible_gpus=$gpus
    pass_over_gpus_without_a_tree
    find_common_gpu
    gpus=$visible_gpus
    [ -n "$gpu" ] || return 0
    detected_accelerator=accel/$gpu
    record detected_accelerator "$detected_accelerator"
    find_accelerator_tree "$detected_accelerator" ||
        record gpu_reason "no installed tree runs on $detected_accelerator"
    record runnable_accelerators "$candidates"
}
