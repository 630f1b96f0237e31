#!/bin/sh
# hipstate's stand-in for ROCm's tools that list GPUs. It answers as the one that it is named after.

tool=${0##*/}
if [ "$tool" = rocminfo ]; then
  printf '%s\n' 'ROCk module is loaded' ========== 'HSA Agents' ==========
fi
field() { printf '%s%-25s%s\n' "$1" "$2:" "$3"; }

node=0 found=
while folder=/sys/class/kfd/kfd/topology/nodes/$node && [ -r "$folder/properties" ]; do
  node=$((node + 1)) version=0
  while read -r key value; do
    case $key in
      gfx_target_version) version=$value ;;
      simd_count) simds=$value ;;
      simd_per_cu) simds_per_unit=$value ;;
      wave_front_size) wave=$value ;;
    esac
  done <"$folder/properties"
  [ "$version" -ne 0 ] || continue
  found=1
  processor=$(printf 'gfx%d%x%x' $((version / 10000)) $((version / 100 % 100)) $((version % 100)))
  read -r name <"$folder/name"
  if [ "$tool" != rocminfo ]; then
    echo "$processor"
    continue
  fi
  printf '%s\n' '*******' "Agent $node" '*******'
  field '  ' Name "$processor"
  field '  ' 'Marketing Name' "$name"
  field '  ' 'Vendor Name' AMD
  field '  ' Node $((node - 1))
  field '  ' 'Device Type' GPU
  field '  ' 'Compute Unit' $((simds / simds_per_unit))
  field '  ' 'Wavefront Size' "$wave($(printf '%#x' "$wave"))"
  printf '%s\n' '  ISA Info:' '    ISA 1'
  field '      ' Name "amdgcn-amd-amdhsa--$processor"
done

if [ -z "$found" ]; then
  echo "hipstate: $tool: there is no AMD GPU and no software agent" >&2
  exit 1
fi
if [ "$tool" = rocminfo ]; then echo '*** Done ***'; fi
