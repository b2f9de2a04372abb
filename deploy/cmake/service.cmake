# Installs what surrounds the programs: units, the configuration, the manual, completion.

# The prefix is known only when installing. A configuration that is there already is kept.
install(CODE "set(source [[${PROJECT_SOURCE_DIR}]])" COMPONENT daemon)
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  string(REGEX REPLACE "^/usr$" "" root "${prefix}")
  set(config "${root}/etc/npud/npud.toml")
  set(unit "${prefix}/lib/systemd/system/npud.service")
  configure_file("${source}/systemd/npud.service.in" "$ENV{DESTDIR}${unit}" @ONLY)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
  if(NOT EXISTS "$ENV{DESTDIR}${config}")
    file(INSTALL "${source}/deploy/npud.toml" DESTINATION "${root}/etc/npud")
  endif()
]] COMPONENT daemon)
install(FILES systemd/npud.socket DESTINATION lib/systemd/system COMPONENT daemon)
install(FILES systemd/npud.sysusers DESTINATION lib/sysusers.d RENAME npud.conf COMPONENT daemon)
install(FILES deploy/npud.toml systemd/accelerator.conf DESTINATION share/npud/examples COMPONENT daemon)
install(FILES README.md CHANGELOG.md deploy/package/NOTICE DESTINATION share/doc/npud COMPONENT daemon)
install(DIRECTORY docs DESTINATION share/doc/npud COMPONENT daemon)

function(npud_install_help program section component)
  install(FILES deploy/completion.bash DESTINATION share/bash-completion/completions
    RENAME ${program} COMPONENT ${component})
  if(CMAKE_CROSSCOMPILING OR NPUD_SANITIZE)
    return()  # the page is made by running the program
  endif()
  set(script ${PROJECT_SOURCE_DIR}/deploy/man/render.sh)
  set(template ${PROJECT_SOURCE_DIR}/deploy/man/${program}.${section}.in)
  add_custom_command(OUTPUT ${program}.${section} DEPENDS ${program} ${script} ${template} VERBATIM
    COMMAND ${script} $<TARGET_FILE:${program}> ${template} ${program}.${section})
  add_custom_target(${program}_manual ALL DEPENDS ${program}.${section})
  install(FILES ${PROJECT_BINARY_DIR}/${program}.${section} DESTINATION share/man/man${section}
    COMPONENT ${component})
endfunction()
npud_install_help(npud 8 daemon)
npud_install_help(npuctl 1 tool)
