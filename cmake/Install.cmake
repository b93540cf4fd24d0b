include(GNUInstallDirs)

install(TARGETS weft DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS weftd DESTINATION ${CMAKE_INSTALL_SBINDIR})
# `weft lab` looks for these from its own folder, and does without them.
install(TARGETS weft-sim weft-sim-umad DESTINATION libexec/weft OPTIONAL)
install(FILES packaging/weft.toml packaging/weft-alerts.yml packaging/weft-dashboard.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
# Systemd looks in lib, even where libraries are in lib64.
install(FILES packaging/modules-load.conf DESTINATION lib/modules-load.d RENAME weft.conf)
install(FILES packaging/weft.preset DESTINATION lib/systemd/system-preset RENAME 90-weft.preset)

install(CODE "
  set(programs [[$<TARGET_FILE:weft>;$<TARGET_FILE:weftd>]])
  set(packaging [[${PROJECT_SOURCE_DIR}/packaging]])
  set(sbin_folder [[${CMAKE_INSTALL_SBINDIR}]])
  set(man_folder [[${CMAKE_INSTALL_MANDIR}]])
  set(bash_folder [[${CMAKE_INSTALL_DATADIR}/bash-completion/completions]])
  set(zsh_folder [[${CMAKE_INSTALL_DATADIR}/zsh/site-functions]])")
install(SCRIPT cmake/InstallGenerated.cmake)
